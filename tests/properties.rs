//! Random tables go through every route, with tiny buffers and budgets, and must give a nested loop's rows.

use std::collections::HashMap;

use clap::Parser;
use mrjoin_core::account::Account;
use mrjoin_core::error::{Kind, Result};
use mrjoin_core::files::{DataFile, list_table, local, open_lines};
use mrjoin_core::hash_join;
use mrjoin_core::input::{Extent, Part, TableReader};
use mrjoin_core::join::key::KeyMaker;
use mrjoin_core::join::{Budget, Outlet};
use mrjoin_core::plan::{Counting, TableDef};
use mrjoin_core::rows::LineBreaks;
use mrjoin_core::shuffle::control::Split;
use mrjoin_core::shuffle::wire::{Frame, Framing};
use mrjoin_core::shuffle::{HotKey, stable_hash};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::names::Membership;
use mrjoin_core::spec::{JoinFlags, Spec};
use mrjoin_core::task::{Environment, Shipped, TaskPlan, map_join, mapper, reducer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

type Row = Vec<Vec<u8>>;

const VALUES: &[&[u8]] = &[
    b"a",
    b"a",
    b"a",
    b"b",
    b"B",
    b" a",
    b"07",
    b"7.0",
    b"NA",
    b"na",
    b"a\\",
    b"a:b",
    b"",
    br"\N",
    b"a\0b",
    b"a\x01b",
    b"\xB0\xA1",
    b"a,b",
    b"\"",
    b"5\" x",
    &[b'x'; 300],
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Tsv,
    Csv,
    SparkCsv,
    MySql,
    Colons,
}

#[derive(Clone, Debug)]
struct Table {
    rows: Vec<Row>,
    width: usize,
    key: Vec<usize>,
    style: Style,
    has_header: bool,
    quotes_all: bool,
    line_end: &'static str,
    cuts: Vec<u64>,
}

#[derive(Clone, Debug)]
struct Join {
    how: &'static str,
    tables: Sides<Table>,
    /// Sides and columns, or none for the default row.
    select: Vec<(Side, usize)>,
    memory: u64,
    ignore: Vec<&'static str>,
    null: Option<&'static str>,
    unique: Option<Side>,
}

fn table(key_parts: usize, line_breaks: bool) -> impl Strategy<Value = Table> {
    use Style::*;
    (key_parts..=4, select(&[Tsv, Csv, SparkCsv, MySql, Colons][..]), any::<bool>()).prop_flat_map(
        move |(width, style, has_header)| {
            let mut values: Vec<_> = VALUES.iter().map(|value| value.to_vec()).collect();
            values.extend(
                (line_breaks && [Csv, SparkCsv, MySql].contains(&style)).then(|| b"x\r\n\"y\n".to_vec()),
            );
            let value =
                prop_oneof![3 => select(values), 1 => (0..30u8).prop_map(|n| n.to_string().into_bytes())];
            let key = Just((0..width).collect::<Vec<_>>())
                .prop_shuffle()
                .prop_map(move |columns| columns[..key_parts].to_vec());
            (
                prop_oneof![1 => Just(Vec::new()), 8 => vec(vec(value, width), 0..25)],
                key,
                any::<bool>(),
                select(&["\n", "\r\n", "\r"][..]),
                vec(0..1000u64, 0..6),
            )
                .prop_map(move |(rows, key, quotes_all, line_end, cuts)| Table {
                    rows,
                    width,
                    key,
                    style,
                    has_header,
                    quotes_all,
                    line_end,
                    cuts,
                })
        },
    )
}

fn join(kinds: &'static [&'static str], line_breaks: bool) -> impl Strategy<Value = Join> {
    let tables =
        (1..=2usize).prop_flat_map(move |parts| (table(parts, line_breaks), table(parts, line_breaks)));
    let columns = prop_oneof![Just(Vec::new()), vec((select(&Side::BOTH[..]), 0..12usize), 1..5)];
    let keys =
        (subsequence(vec!["case", "spaces", "zeros"], 0..=3), select(&[None, Some("NA"), Some("007")][..]));
    let unique = prop_oneof![6 => Just(None), 1 => Just(Some(Side::Right))];
    (select(kinds), tables, columns, select(&[1, 100, 700, 1 << 20][..]), keys, unique).prop_map(
        |(how, (left, right), columns, memory, (ignore, null), unique)| {
            let tables = Sides { left, right };
            let columns = columns
                .into_iter()
                .filter(|&(side, _)| side == Side::Left || !["semi", "anti"].contains(&how));
            Join {
                how,
                select: columns.map(|(side, column)| (side, column % tables[side].width)).collect(),
                tables,
                memory,
                ignore,
                null,
                unique,
            }
        },
    )
}

const ALL_KINDS: &[&str] = &["inner", "left", "right", "full", "semi", "anti"];

fn replaced(value: &[u8], replacements: &[(u8, &[u8])]) -> Vec<u8> {
    let replace = |byte: &u8| {
        replacements.iter().find(|(old, _)| old == byte).map_or(vec![*byte], |(_, new)| new.to_vec())
    };
    value.iter().flat_map(replace).collect()
}

fn quoted(value: &[u8]) -> Vec<u8> {
    [b"\"", &replaced(value, &[(b'"', b"\"\"")])[..], b"\""].concat()
}

impl Table {
    fn flags(&self, side: Side) -> String {
        let (delimiter, escapes) = match self.style {
            Style::Tsv => ("tab", "no-"),
            Style::Csv => ("comma", "no-"),
            Style::SparkCsv => ("comma", ""),
            Style::MySql => ("tab", ""),
            Style::Colons => ("::", "no-"),
        };
        let header = if self.has_header { "" } else { "no-" };
        format!(
            " --{side}-delimiter {delimiter} --{side}-{escapes}escapes --{side}-{header}header --{side}-columns {}",
            self.width
        )
    }

    fn spell(&self, value: &[u8]) -> Vec<u8> {
        let is_quoted =
            self.quotes_all || value.starts_with(b"\"") || value.iter().any(|byte| b",\r\n".contains(byte));
        match self.style {
            Style::Csv if is_quoted => quoted(value),
            Style::SparkCsv if is_quoted => {
                [b"\"", &replaced(value, &[(b'"', b"\\\""), (b'\\', br"\\")])[..], b"\""].concat()
            }
            Style::MySql if value != br"\N" => {
                replaced(value, &[(b'\\', br"\\"), (b'\n', b"\\\n"), (b'\r', br"\r")])
            }
            _ => value.to_vec(),
        }
    }

    /// The value as CSV, in which an empty string is quoted and a null is not.
    fn as_output(&self, value: &[u8]) -> Vec<u8> {
        match (self.style, value) {
            (Style::MySql, br"\N") => Vec::new(),
            (Style::MySql, b"") => quoted(value),
            (Style::Csv | Style::SparkCsv, b"") if self.quotes_all => quoted(value),
            _ if value.iter().any(|byte| b",\"\r\n".contains(byte)) => quoted(value),
            _ => value.to_vec(),
        }
    }

    fn text(&self) -> Vec<u8> {
        let delimiter = match self.style {
            Style::Tsv | Style::MySql => "\t",
            Style::Csv | Style::SparkCsv => ",",
            Style::Colons => "::",
        };
        let header: Row = (0..self.width).map(|column| format!("name{column}").into()).collect();
        let rows = self.has_header.then_some(&header).into_iter().chain(&self.rows);
        let lines = rows.map(|row| {
            row.iter().map(|value| self.spell(value)).collect::<Vec<_>>().join(delimiter.as_bytes())
        });
        let mut text = lines.collect::<Vec<_>>().join(self.line_end.as_bytes());
        text.extend(
            self.line_end.bytes().filter(|_| self.rows.len().is_multiple_of(2) || self.style == Style::MySql),
        );
        text
    }

    fn data(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.iter().any(|value| !value.is_empty()))
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    join: JoinFlags,
}

impl Join {
    fn spec(&self) -> Spec {
        let key = |side: Side| {
            self.tables[side].key.iter().map(|column| (column + 1).to_string()).collect::<Vec<_>>().join(",")
        };
        let mut flags = format!(
            "- --how {} --on {}={} --fill F --skip 0 --no-output-header --output-delimiter comma --memory {}",
            self.how,
            key(Side::Left),
            key(Side::Right),
            self.memory
        );
        for side in Side::BOTH {
            flags += &self.tables[side].flags(side);
        }
        flags.extend(self.ignore.iter().map(|what| format!(" --ignore {what}")));
        flags.extend(self.null.map(|marker| format!(" --null {marker}")));
        flags.extend(self.unique.map(|side| format!(" --unique {side}")));
        if !self.select.is_empty() {
            flags += &format!(
                " --select {}",
                self.select
                    .iter()
                    .map(|(side, column)| format!("{side}.{}", column + 1))
                    .collect::<Vec<_>>()
                    .join(",")
            );
        }
        Flags::parse_from(flags.split(' ')).join.into_spec().unwrap()
    }

    fn key_of(&self, side: Side, row: &Row) -> Option<Row> {
        let loose = |value: &[u8]| {
            let value = if self.ignore.contains(&"spaces") { value.trim_ascii() } else { value };
            match str::from_utf8(value).ok().and_then(|text| text.parse::<f64>().ok()) {
                Some(number) if self.ignore.contains(&"zeros") => number.to_string().into_bytes(),
                _ if self.ignore.contains(&"case") => value.to_ascii_lowercase(),
                _ => value.to_vec(),
            }
        };
        let is_null = |value: &[u8]| {
            value.is_empty()
                || value == br"\N"
                || self.null.is_some_and(|null| loose(null.as_bytes()) == loose(value))
        };
        self.tables[side]
            .key
            .iter()
            .map(|&column| (!is_null(&row[column])).then(|| loose(&row[column])))
            .collect()
    }

    fn breaks_unique(&self) -> bool {
        let keys = |side| self.tables[side].data().filter_map(move |row| self.key_of(side, row));
        self.unique.is_some_and(|side| {
            keys(side).count() > keys(side).collect::<std::collections::HashSet<_>>().len()
        })
    }

    fn pair(&self, left: &Row, right: &Row) -> bool {
        self.key_of(Side::Left, left).is_some_and(|key| Some(key) == self.key_of(Side::Right, right))
    }

    fn is_matched(&self, side: Side, row: &Row) -> bool {
        self.tables[side.other()]
            .data()
            .any(|other| if side == Side::Left { self.pair(row, other) } else { self.pair(other, row) })
    }

    /// The output of a nested-loop join, in the left table's order.
    fn expected(&self) -> Vec<u8> {
        let Sides { left, right } = &self.tables;
        let mut pairs = Vec::new();
        for row in left.data() {
            let pairs_rows = !["semi", "anti"].contains(&self.how);
            pairs.extend(
                right
                    .data()
                    .filter(|other| pairs_rows && self.pair(row, other))
                    .map(|other| Sides { left: Some(row), right: Some(other) }),
            );
            let kinds: &[&str] =
                if self.is_matched(Side::Left, row) { &["semi"] } else { &["left", "full", "anti"] };
            pairs.extend(kinds.contains(&self.how).then_some(Sides { left: Some(row), right: None }));
        }
        let lone = right
            .data()
            .filter(|row| ["right", "full"].contains(&self.how) && !self.is_matched(Side::Right, row));
        pairs.extend(lone.map(|row| Sides { left: None, right: Some(row) }));
        pairs.into_iter().flat_map(|pair| self.line(pair)).collect()
    }

    fn line(&self, pair: Sides<Option<&Row>>) -> Vec<u8> {
        let Sides { left, right } = &self.tables;
        let mut columns = self.select.clone();
        if columns.is_empty() {
            let source = |column| match left.key.iter().position(|&part| part == column) {
                Some(part) if pair.left.is_none() => (Side::Right, right.key[part]),
                _ => (Side::Left, column),
            };
            columns.extend((0..left.width).map(source));
            let rest = (0..right.width)
                .filter(|column| !right.key.contains(column) && !["semi", "anti"].contains(&self.how));
            columns.extend(rest.map(|column| (Side::Right, column)));
        }
        let row: Row = columns
            .iter()
            .map(|&(side, column)| {
                pair[side].map_or(b"F".to_vec(), |row| self.tables[side].as_output(&row[column]))
            })
            .collect();
        [row.join(&b','), vec![b'\n']].concat()
    }

    fn check(&self, output: &[u8], account: Result<Account>) {
        if self.breaks_unique() {
            return assert_eq!(account.unwrap_err().kind, Kind::Check);
        }
        let account = account.unwrap();
        let lines = |text: &[u8]| {
            let mut is_quoted = false;
            let ends_row = |&byte: &u8| {
                is_quoted ^= byte == b'"';
                byte == b'\n' && !is_quoted
            };
            let mut lines: Vec<_> =
                text.split(ends_row).map(|line| line.escape_ascii().to_string()).collect();
            lines.sort();
            lines
        };
        assert_eq!(lines(output), lines(&self.expected()));
        assert_eq!(account.written as usize, lines(output).len() - 1);
        for side in Side::BOTH {
            let (table, tally) = (&self.tables[side], &account.tables[side]);
            assert_eq!(tally.matched as usize, table.data().filter(|row| self.is_matched(side, row)).count());
            assert_eq!(
                tally.null_keyed as usize,
                table.data().filter(|row| self.key_of(side, row).is_none()).count()
            );
            assert_eq!(tally.read, tally.blank + tally.null_keyed + tally.matched + tally.unmatched);
        }
    }

    fn files(&self, folder: &tempfile::TempDir) -> Sides<DataFile> {
        Sides::new(|side| {
            let file = local(folder.path().to_str().unwrap()).join(&side.to_string());
            file.write(&self.tables[side].text()[..]).unwrap();
            list_table(&file).unwrap().remove(0)
        })
    }

    /// The file cut at any bytes, as direct I/O reads it.
    fn splits<'a>(&self, side: Side, file: &'a DataFile) -> Vec<(Part<'a>, Split)> {
        let size = file.status.size;
        let mut cuts: Vec<_> =
            self.tables[side].cuts.iter().map(|cut| cut * size / 1000).filter(|&cut| cut > 1).collect();
        cuts.sort();
        cuts.dedup();
        let split = |range: &[u64]| {
            let (start, end) = (range[0], range[1]);
            let origin = file.origin(
                if start == 0 { Extent::FirstSplit } else { Extent::LaterSplit(start) },
                LineBreaks::Forbidden,
            );
            let part = Part { origin, open: Box::new(move || open_lines(&file.location, size, start..end)) };
            (part, Split { file: Some(side.to_string()), start, length: Some(end - start) })
        };
        [&[0], &cuts[..], &[size]].concat().windows(2).map(split).collect()
    }

    /// Some keys of `side`, as a sample would find them.
    fn hot_keys(&self, side: Side, reducers: usize) -> Vec<HotKey> {
        let (table, spec) = (&self.tables[side], self.spec());
        let hash = |row: &Row| {
            stable_hash(KeyMaker::new(&spec.nulls, &spec.ignore).key(&table.key, |column| &row[column]))
        };
        let rows = table.data().filter(|row| {
            self.key_of(side, row).is_some() && !spec.how.preserves(side.other()) && self.unique != Some(side)
        });
        rows.take(2).map(|row| HotKey { hash: hash(row), side, reducers }).collect()
    }
}

/// Hadoop's `HashPartitioner`, over a `Text` or a `BytesWritable`.
fn partition(key: &[u8], reducers: usize) -> usize {
    (key.iter().fold(1u32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte as i8 as u32)) & 0x7FFF_FFFF)
        as usize
        % reducers
}

fn shuffle(tagged: &[u8], framing: Framing, reducers: usize) -> Vec<Vec<u8>> {
    let (mut rest, mut frame, mut frames) = (tagged, Frame::default(), Vec::new());
    while framing.read(&mut rest, &mut frame).unwrap() {
        frames.push((frame.address.clone(), frame.value.clone()));
    }
    frames.sort();
    let mut inputs = vec![Vec::new(); reducers];
    frames.iter().for_each(|(address, value)| {
        framing.write(address, b"", value, &mut inputs[partition(address, reducers)])
    });
    inputs
}

fn job(framing: Framing, reducers: usize) -> Environment {
    let mut variables = HashMap::from([("mapreduce_job_reduces".to_owned(), reducers.to_string())]);
    if framing == Framing::Packed {
        let classes = [
            ("stream_map_output_reader_class", "RawBytesOutputReader"),
            ("stream_reduce_input_writer_class", "RawBytesInputWriter"),
            ("stream_reduce_streamprocessor", "reduce-join-reducer"),
        ];
        variables.extend(classes.map(|(name, value)| (name.into(), value.into())));
    }
    Environment(variables)
}

macro_rules! with_seed { ($name:ident, $seed:literal) => { mod $name { use super::*; proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed($seed), failure_persistence: None, ..Default::default() })]

    #[test]
    fn run_agrees(join in join(ALL_KINDS, true), held in select(&Side::BOTH[..]), threads in 1..=4usize, chunk_size in 1..200usize) {
        let (folder, spec) = (tempfile::tempdir().unwrap(), join.spec());
        let files = join.files(&folder);
        let open = |side: Side| TableReader::open(vec![files[side].part(LineBreaks::Quoted)], TableDef { chunk_size, ..TableDef::of(&spec, side) });
        let tables = Sides::try_new(open).unwrap();
        let plan = hash_join::bind(&spec, &tables, join.unique.unwrap_or(held), Counting::BothSides, LineBreaks::Quoted).unwrap();
        let outlet = Outlet::new("output", Vec::new());
        let account = hash_join::execute(&plan, tables, Budget { bytes: join.memory, may_spill: true }, threads, &outlet);
        join.check(&outlet.into_inner(), account);
    }

    #[test]
    fn reduce_side_agrees(
        join in join(ALL_KINDS, false),
        held in select(&Side::BOTH[..]),
        framing in select(&[Framing::Text, Framing::Packed][..]),
        reducers in 1..=7usize,
        spread in 0..=7usize,
        sorted_blocks in select(&[None, None, Some(0), Some(40), Some(4000)][..]),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (files, job) = (join.files(&folder), job(framing, reducers));
        let mut task_plan = TaskPlan { held: join.unique.unwrap_or(held), ..TaskPlan::from(join.spec()) };
        task_plan.routing.hot_keys = Side::BOTH.iter().filter(|_| spread > 0).flat_map(|&side| join.hot_keys(side, spread)).collect();
        task_plan.routing.sorted_blocks = sorted_blocks;
        task_plan.routing.hot_keys.sort_by_key(|key| key.hash);
        task_plan.routing.hot_keys.dedup_by_key(|key| key.hash);
        let (tagged, output, mut account) = (Outlet::new("tagged", Vec::new()), Outlet::new("output", Vec::new()), Account::default());
        for side in Side::BOTH {
            for (part, split) in join.splits(side, &files[side]) {
                let membership = Membership { sides: vec![side], depth: 0, names: Vec::new() };
                account.add(mapper::send(vec![(part, membership)], vec![split], &task_plan, &job, &tagged).unwrap());
            }
        }
        let reduce = |input: &Vec<u8>| reducer::Flags::default().run_on(&input[..], &job, &output).map(|part| account.add(part));
        let reduced = shuffle(&tagged.into_inner(), framing, reducers).iter().try_for_each(reduce);
        join.check(&output.into_inner(), reduced.map(|()| account));
    }

    #[test]
    fn sorted_blocks_give_the_parts_of_the_text_shuffle(join in join(&["inner", "semi"], false), reducers in 1..=4usize, size in 0..200usize) {
        let folder = tempfile::tempdir().unwrap();
        // Only the key is written, so that the order within one does not show.
        let select = Vec::from_iter(join.tables.left.key.iter().map(|&column| (Side::Left, column)));
        let (files, join) = (join.files(&folder), Join { unique: None, select, ignore: Vec::new(), ..join });
        let mut task_plan = TaskPlan::from(join.spec());
        task_plan.routing.sorted_blocks = Some(size);
        let [text, packed] = [Framing::Text, Framing::Packed].map(|framing| {
            let (job, tagged) = (job(framing, reducers), Outlet::new("tagged", Vec::new()));
            for side in Side::BOTH {
                for (part, split) in join.splits(side, &files[side]) {
                    let membership = Membership { sides: vec![side], depth: 0, names: Vec::new() };
                    mapper::send(vec![(part, membership)], vec![split], &task_plan, &job, &tagged).unwrap();
                }
            }
            let reduce = |input: &Vec<u8>| {
                let output = Outlet::new("output", Vec::new());
                reducer::Flags::default().run_on(&input[..], &job, &output).unwrap();
                output.into_inner().escape_ascii().to_string()
            };
            Vec::from_iter(shuffle(&tagged.into_inner(), framing, reducers).iter().map(reduce))
        });
        prop_assert_eq!(text, packed);
    }

    #[test]
    fn map_side_agrees_and_keeps_the_order(join in join(&["inner", "left", "semi", "anti"], false)) {
        let folder = tempfile::tempdir().unwrap();
        let files = join.files(&folder);
        let shipped = Shipped { links: vec![files.right.location.path.clone()], bytes: files.right.status.size, outer_partitions: 0 };
        let task_plan = TaskPlan { shipped, ..TaskPlan::from(Spec { memory: None, unique: None, ..join.spec() }) };
        let output = Outlet::new("output", Vec::new());
        for (part, _) in join.splits(Side::Left, &files.left) {
            map_join::join_as_planned(vec![part], &task_plan, &Environment::default(), &output).unwrap();
        }
        prop_assert_eq!(output.into_inner().escape_ascii().to_string(), join.expected().escape_ascii().to_string());
    }
}}}}

with_seed!(seed_1, 1);
with_seed!(seed_2, 2);
with_seed!(seed_3, 3);

#[test]
fn ranges_tile_a_file_wherever_they_are_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (file, text) = (local(folder.path().to_str().unwrap()).join("t"), "a\r\n\r\nbb\rc\n\r\rd\r\ne");
    file.write(text.as_bytes()).unwrap();
    let size = text.len() as u64;
    let read = |range| std::io::read_to_string(open_lines(&file, size, range).unwrap()).unwrap();
    for (a, b) in (0..=size).flat_map(|a| (a..=size).map(move |b| (a, b))) {
        let pieces = [read(0..a), read(a..b), read(b..size)];
        assert_eq!(pieces.concat(), text);
        assert!(pieces.iter().all(
            |piece| !piece.starts_with('\n') && (piece.is_empty() || piece.ends_with(['\r', '\n', 'e']))
        ));
    }
}

#[test]
fn buckets_reach_the_reducer_they_are_aimed_at() {
    for reducers in [1, 2, 31, 961, 1000, 1024, 29_791] {
        for (index, bucket) in
            mrjoin_core::shuffle::address::Class::Hashed.buckets(reducers, 2).iter().enumerate()
        {
            assert_eq!(
                [b"0k", b"1L"].map(|tag| partition(&[&bucket[..], tag].concat(), reducers)),
                [index % reducers; 2]
            );
        }
    }
}
