//! Remedies, in the words of the flags.

use crate::error::Remedy;

pub fn advice(remedy: &Remedy) -> String {
    String::from(match remedy {
        Remedy::QuotesAreText => "if quotes are ordinary text here, use --no-quotes",
        Remedy::OtherDelimiterOrQuotesAreText => {
            "check --delimiter or, if quotes are ordinary text here, use --no-quotes"
        }
        Remedy::ReadWhole => {
            "use mrjoin run or, if these bytes are ordinary text here, --no-quotes or --no-escapes"
        }
        Remedy::LeaveTheColumnOut => "leave the column out with --select, or use mrjoin run",
        Remedy::QuotedOutput => "use --output-delimiter comma",
        Remedy::HoldLess => "raise --memory, --select fewer columns, or join reduce-side",
        Remedy::MoreRoomToSpill => "set TMPDIR, or raise --memory",
        Remedy::DeclareNull(word) => {
            return format!("if it means no value, use --null {word}, and otherwise --as-is");
        }
        Remedy::AllowRepeats => "--unique forbids that",
    })
}
