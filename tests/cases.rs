//! One table of cases, run on every route.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::hadoop;
use crate::util::{Dir, Ran, sorted};

/// Strings are bytes, written as Latin-1. A case has `rows`, the words of an `error`, or both.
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
    #[serde(skip)]
    code: i32,
}

/// Each case with the exit code of its refusal, or none if it must give its rows.
macro_rules! cases {
    ($names:ident, $submitted:ident: $($name:ident $(= $code:literal)?)+) => {
        const $names: &[&str] = &[$(stringify!($name)),+];
        $(mod $name {
            fn case() -> super::Case {
                super::Case::named(stringify!($name), 0 $(+ $code)?)
            }

            #[test]
            fn here() {
                case().run_here();
            }

            #[test]
            #[ignore = "needs Hadoop"]
            fn $submitted() {
                case().submit("hadoop");
            }

            #[test]
            #[ignore = "needs Hadoop"]
            fn slow_submitted_with_direct_io() {
                case().submit("direct");
            }
        })+
    };
}

cases! { JOINS, submitted:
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
    short_row_names_the_place = 4
    skip_when_the_first_row_is_bad
    tab_that_the_output_cannot_hold = 4
    a_task_never_guesses_the_delimiter = 2
    tables_pasted_from_a_web_page
    commas_in_txt_files
    one_column_of_names
    semicolons_and_decimal_commas
    utf_16_from_a_spreadsheet
    title_above_the_header = 4
    title_skipped
    header_in_another_case
    line_break_in_an_unselected_cell
    hive_partitions_become_columns
    zeros_differ_by_default
    zeros_ignored
    another_null_marker
    repeated_key_refused = 9
}

cases! { EXPORTS, slow_submitted:
    headers_without_the_flag = 4
    header_flag_eats_a_right_row = 4
    getmerge_repeats_the_header
    second_header_swaps_columns = 4
    cat_of_files_with_boms
    all_quoted_tsv = 4
    excel_text_quotes_one_key = 4
    single_quoted_values = 4
    two_lone_surrogates_match = 4
    sqoop_nulls_match_each_other = 4
    spark_csv_escapes_quotes = 4
    mysql_outfile_line_break = 4
    sqlcmd_dashes_match = 4
    psql_footer_as_a_key = 4
    sep_line_as_a_row
    double_colons = 4
    commas_then_a_tab = 2
    one_semicolon_csv
    comma_space_quote = 4
    pandas_float_ids = 4
    excel_ansi_with_utf_8 = 4
    compacted_deltas_read_twice = 4
    upload_in_progress = 3
    r_row_names_all_skipped = 4
    pandas_index_is_joined = 2
    null_marker_in_another_case
    one_column_against_two = 2
    partition_named_with_underscore
    glob_keeps_the_partition
    left_header_only
    spark_parts_by_name
    files_in_two_column_orders = 4
    quoted_tsv_with_the_flag
    sqoop_nulls_with_the_flag
    na_is_namibia
    float_ids_with_the_flag
    padded_keys_with_the_flag
    ids_beyond_a_double
    cloud_sql_broken_nulls = 4
    quote_never_closed = 4
    utf_16_without_a_bom = 4
    utf_16_tabs_named_csv
    powershell_type_line = 4
    psql_footer_skipped
    temporary_folder_left_behind
    truncated_gzip = 3
    backslash_ends_an_rfc_value
    real_line_break_with_a_comma
    text_tables_without_headers
    years_as_column_names
    tables_that_share_no_key
    empty_string_is_not_null
    csv_to_hive_text
}

fn all() -> impl Iterator<Item = Case> {
    let files = [
        include_str!("cases/joins.jsonl"),
        include_str!("cases/real-tables.jsonl"),
        include_str!("cases/exports.jsonl"),
    ];
    files.into_iter().flat_map(str::lines).map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_case_is_a_test() {
    assert_eq!(all().map(|case| case.name.replace('-', "_")).collect::<Vec<_>>(), [JOINS, EXPORTS].concat());
}

impl Case {
    fn named(name: &str, code: i32) -> Case {
        Case { code, ..all().find(|case| case.name.replace('-', "_") == name).unwrap() }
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
            [("pipe", pipe), ("map", map), ("run", r#"mrjoin run "$left" "$right" "${flags[@]}""#)]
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
        let ran_here = dir.sh(r#"mrjoin run "$left" "$right" "${flags[@]}""#);
        for strategy in ["map", "reduce"] {
            let submit = format!(
                r#"mrjoin submit --local --io {io} --strategy {strategy} "{at}/$left" "{at}/$right" "${{flags[@]}}" -o {at}/out"#
            );
            let fetch = if io == "direct" { "rm -rf out; hadoop fs -get $H/out" } else { "" };
            // Each part must start with the header, which then counts once.
            let later = match self.header {
                Some(_) => r#"cmp <(head -1 $parts) <(head -1 $part) || exit 99; tail -n +2 $part"#,
                None => "cat $part",
            };
            let ran = dir.sh(&format!(
                "{submit}\n{fetch}\nparts=(out/part-*); cat $parts; for part in ${{parts[@]:1}}; do {later}; done"
            ));
            match (self.name.as_str(), strategy) {
                ("full-join-leaks-nothing", "map") => drop(ran.fails(2, "--strategy reduce")),
                ("utf-16-from-a-spreadsheet" | "utf-16-tabs-named-csv", "reduce") => {
                    drop(ran.fails(4, "UTF-16"))
                }
                ("line-break-in-an-unselected-cell" | "real-line-break-with-a-comma", "reduce") => {
                    drop(ran.fails(4, "line 2: a quote is not closed"))
                }
                _ if !self.takes("run") => assert_eq!(sorted(&ran.ok().stdout), sorted(&ran_here.stdout)),
                _ => self.check(ran),
            }
        }
    }

    fn check(&self, ran: Ran) {
        if self.code != 0 {
            self.error.as_ref().unwrap().iter().fold(ran, |ran, word| ran.fails(self.code, word));
            return;
        }
        let ran = ran.ok();
        let header = self.header.as_ref().map_or(String::new(), |header| format!("{header}\n"));
        let rows = ran.stdout.strip_prefix(&header).unwrap_or_else(|| panic!("no header in {ran:#?}"));
        let expected: String = self.rows.as_ref().unwrap().iter().map(|row| format!("{row}\n")).collect();
        assert_eq!((sorted(rows), rows.len()), (sorted(&expected), expected.len()), "{ran:#?}");
    }
}
