//! Functions that mrjoin puts into plans itself.

use mrjoin_core::error::Result;
use mrjoin_core::join::key::{self, KeyMaker};
use mrjoin_core::spec::Ignore;
use mrjoin_core::text::Shown;
use mrjoin_values::{column, parse};

use super::Param::{Any, Boolean, Int, Text};
use super::definition::{Function, kernel, typed};
use crate::failure::{Fault, Outcome};
use crate::kernels::Input;

pub static FUNCTIONS: &[Function] = &[
    kernel("$only_null", &[Text, Text], Text, |input| {
        input.map(|_: &[u8], message: &[u8]| -> Outcome<&[u8]> { Err(stop(message)) })
    }),
    kernel("$no_code", &[Text], Text, |input| input.map(no_code)),
    // The first argument, unless the second is true. The third is then the error.
    typed(
        "$unless",
        &[Any, Boolean, Text],
        |_, args| Ok(args[0].ty().clone()),
        |input| match column::true_rows(&input.column(1)).count_set_bits() {
            0 => Ok(input.column(0)),
            _ => Err(stop(input.arg(2)(0)).into()),
        },
    )
    .taking_nulls(),
    kernel("$loosely", &[Text, Int], Text, loosely).infallible(),
];

fn stop(message: &[u8]) -> Fault {
    Fault::Fatal(String::from_utf8_lossy(message).into())
}

fn no_code(text: &[u8]) -> Outcome<&[u8]> {
    if parse::is_code(text) && parse::double::<f64>(text).is_some() {
        return Err(Fault::Fatal(format!(
            "{} would lose its leading zero; CAST the column to a number or to string",
            Shown(text)
        )));
    }
    Ok(text)
}

/// A key as `--ignore` compares it. The second argument has a bit for each thing to ignore.
fn loosely(input: &Input) -> Result<arrow::array::ArrayRef> {
    let bits: i32 = input.arg(1)(0);
    let all = [Ignore::Case, Ignore::Spaces, Ignore::Zeros].into_iter();
    let mut maker = KeyMaker::new(&[], &Vec::from_iter(all.filter(|&what| bits >> what as u8 & 1 == 1)));
    let text = input.arg::<&[u8]>(0);
    input.write(|row, out| {
        out.extend_from_slice(maker.normalise(text(row)));
        Ok(out != key::NULL)
    })
}
