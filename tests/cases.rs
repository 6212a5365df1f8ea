//! One table of cases, run on every route.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::hadoop;
use crate::util::{Dir, Ran, sorted};

/// Strings are bytes, written as Latin-1. A case has either `rows` or the words of an `error`.
#[derive(Deserialize)]
struct Case {
    name: String,
    files: BTreeMap<String, String>,
    left: String,
    right: String,
    flags: Vec<String>,
    header: Option<String>,
    rows: Option<Vec<String>>,
    error: Option<Vec<String>>,
    routes: Option<Vec<String>>,
}

macro_rules! cases {
    ($($name:ident)+) => {
        const NAMES: &[&str] = &[$(stringify!($name)),+];
        $(mod $name {
            #[test]
            fn here() {
                super::Case::named(stringify!($name)).run_here();
            }

            #[test]
            #[ignore = "needs Hadoop"]
            fn submitted() {
                super::Case::named(stringify!($name)).submit("hadoop");
            }

            #[test]
            #[ignore = "needs Hadoop"]
            fn slow_submitted_with_direct_io() {
                super::Case::named(stringify!($name)).submit("direct");
            }
        })+
    };
}

cases! {
    founding_reduce_join
    founding_map_join
    unknown_product_and_blank_line
    one_path_is_a_prefix_of_the_other
    marker_files_are_not_data
    self_join
    gzip_with_two_members
    keys_that_locales_reorder
    full_join_leaks_nothing
    empty_last_column
    null_keys_match_nothing
    composite_keys_do_not_collide
    duplicates_give_every_pair
    semi_gives_each_row_once
    header_only_right_table
    zero_byte_right_table
    only_one_table_has_a_header
    crlf_bom_and_no_final_newline
    hive_text
    quotes_are_data_in_tsv
    quoted_key_in_csv
    gbk_keys_stay_distinct
    a_name_on_both_sides
    short_row_names_the_place
    skip_when_the_first_row_is_bad
    tab_that_the_output_cannot_hold
    a_task_never_guesses_the_delimiter
    tables_pasted_from_a_web_page
    commas_in_txt_files
    one_column_of_names
    semicolons_and_decimal_commas
    utf_16_from_a_spreadsheet
    title_above_the_header
    title_skipped
    header_in_another_case
    line_break_in_an_unselected_cell
    hive_partitions_become_columns
    zeros_differ_by_default
    zeros_ignored
    another_null_marker
    repeated_key_refused
}

fn all() -> impl Iterator<Item = Case> {
    let lines =
        include_str!("cases/joins.jsonl").lines().chain(include_str!("cases/real-tables.jsonl").lines());
    lines.map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_case_is_a_test() {
    assert_eq!(all().map(|case| case.name.replace('-', "_")).collect::<Vec<_>>(), NAMES);
}

impl Case {
    fn named(name: &str) -> Case {
        all().find(|case| case.name.replace('-', "_") == name).unwrap()
    }

    fn takes(&self, route: &str) -> bool {
        self.routes.as_ref().is_none_or(|routes| routes.iter().any(|taken| taken == route))
    }

    /// Writes the files under `in`, and sets `left`, `right` and `flags` for the scripts.
    fn lay_out(&self, mut dir: Dir) -> Dir {
        for (name, content) in &self.files {
            dir.write(&format!("in/{name}"), content.chars().map(|c| c as u8).collect::<Vec<_>>());
        }
        let flags = shlex::try_join(self.flags.iter().map(String::as_str)).unwrap();
        dir.prelude += &format!("\nleft=in/{} right=in/{} flags=({flags})", self.left, self.right);
        dir
    }

    fn run_here(&self) {
        let dir = self.lay_out(Dir::new());
        let pipe = r#"
            for file in $(find $left $right -type f -name '[!_.]*' | sort -u); do
                gzip -cdf $file | map_input_file=$file reduce-join-mapper --left $left --right $right "${flags[@]}"
            done >tagged
            sort tagged | reduce-join-reducer"#;
        let map = r#"map-join-mapper --right $right "${flags[@]}" $left"#;
        for (route, script) in
            [("pipe", pipe), ("map", map), ("run", r#"mrjoin run $left $right "${flags[@]}""#)]
        {
            if self.takes(route) {
                self.check(dir.sh(script));
            }
        }
    }

    /// Both strategies must give what `run` gives, unless a promise says that they refuse.
    fn submit(&self, io: &str) {
        let dir = self.lay_out(hadoop::dir());
        let at = if io == "direct" {
            dir.sh("hadoop fs -mkdir -p $H; hadoop fs -put in $H").ok();
            "$H"
        } else {
            "."
        };
        let ran_here = dir.sh(r#"mrjoin run $left $right "${flags[@]}""#);
        for strategy in ["map", "reduce"] {
            let submit = format!(
                r#"mrjoin submit --local --io {io} --strategy {strategy} {at}/$left {at}/$right "${{flags[@]}}" -o {at}/out"#
            );
            let ran = dir.sh(&format!(
                "{submit}\n{}",
                if io == "direct" { "hadoop fs -cat $H/out/part-*" } else { "cat out/part-*" }
            ));
            match (self.name.as_str(), strategy) {
                ("full-join-leaks-nothing", "map") => drop(ran.fails(2, "--strategy reduce")),
                ("utf-16-from-a-spreadsheet", "reduce") => drop(ran.fails(4, "UTF-16")),
                ("line-break-in-an-unselected-cell", "reduce") => {
                    drop(ran.fails(4, "line 2: a quote is not closed"))
                }
                _ if !self.takes("run") => assert_eq!(sorted(&ran.ok().stdout), sorted(&ran_here.stdout)),
                _ => self.check(ran),
            }
        }
    }

    fn check(&self, ran: Ran) {
        if let Some(words) = &self.error {
            assert!(matches!(ran.code, Some(2..=11)), "{ran:#?}");
            words.iter().fold(ran, |ran, word| ran.says(word));
            return;
        }
        let ran = ran.ok();
        let header = self.header.as_ref().map_or(String::new(), |header| format!("{header}\n"));
        let rows = ran.stdout.strip_prefix(&header).unwrap_or_else(|| panic!("no header in {ran:#?}"));
        let expected: String = self.rows.as_ref().unwrap().iter().map(|row| format!("{row}\n")).collect();
        assert_eq!((sorted(rows), rows.len()), (sorted(&expected), expected.len()), "{ran:#?}");
    }
}
