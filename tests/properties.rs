//! Random tables go through every route, with tiny buffers and budgets, and must give a nested loop's rows.

use std::collections::HashMap;

use clap::Parser;
use mrjoin::account::Account;
use mrjoin::hash_join::HashJoin;
use mrjoin::input::{Extent, Part, Reading, TableReader};
use mrjoin::join::key::KeyMaker;
use mrjoin::join::{Budget, Outlet};
use mrjoin::rows::LineBreaks;
use mrjoin::shuffle::control::Split;
use mrjoin::shuffle::wire::{Frame, Framing};
use mrjoin::shuffle::{HotKey, stable_hash};
use mrjoin::side::{Side, Sides};
use mrjoin::spec::names::Membership;
use mrjoin::spec::{JoinFlags, Spec};
use mrjoin::storage::{DataFile, list_table, local, open_lines};
use mrjoin::task::{Briefing, Environment, map_join, mapper, reducer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

type Row = Vec<Vec<u8>>;

const VALUES: &[&[u8]] = &[
    b"a",
    b"a",
    b"a",
    b"b",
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

#[derive(Clone, Debug)]
struct Table {
    rows: Vec<Row>,
    width: usize,
    key: Vec<usize>,
    is_csv: bool,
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
}

fn table(key_parts: usize, line_breaks: bool) -> impl Strategy<Value = Table> {
    (key_parts..=4, any::<bool>()).prop_flat_map(move |(width, is_csv)| {
        let mut values: Vec<_> = VALUES.iter().map(|value| value.to_vec()).collect();
        values.extend((line_breaks && is_csv).then(|| b"x\r\n\"y\n".to_vec()));
        let value = prop_oneof![3 => select(values), 1 => (0..30u8).prop_map(|n| n.to_string().into_bytes())];
        let key = Just((0..width).collect::<Vec<_>>())
            .prop_shuffle()
            .prop_map(move |columns| columns[..key_parts].to_vec());
        (
            vec(vec(value, width), 0..25),
            key,
            any::<bool>(),
            select(&["\n", "\r\n", "\r"][..]),
            vec(0..1000u64, 0..6),
        )
            .prop_map(move |(rows, key, quotes_all, line_end, cuts)| Table {
                rows,
                width,
                key,
                is_csv,
                quotes_all,
                line_end,
                cuts,
            })
    })
}

fn join(kinds: &'static [&'static str], line_breaks: bool) -> impl Strategy<Value = Join> {
    let tables =
        (1..=2usize).prop_flat_map(move |parts| (table(parts, line_breaks), table(parts, line_breaks)));
    let columns = prop_oneof![Just(Vec::new()), vec((select(&Side::BOTH[..]), 0..12usize), 1..5)];
    (select(kinds), tables, columns, select(&[1, 100, 700, 1 << 20][..])).prop_map(
        |(how, (left, right), columns, memory)| {
            let tables = Sides { left, right };
            let columns = columns
                .into_iter()
                .filter(|&(side, _)| side == Side::Left || !["semi", "anti"].contains(&how));
            Join {
                how,
                select: columns.map(|(side, column)| (side, column % tables[side].width)).collect(),
                tables,
                memory,
            }
        },
    )
}

const ALL_KINDS: &[&str] = &["inner", "left", "right", "full", "semi", "anti"];

fn csv(row: &[Vec<u8>], needs_quotes: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let quoted = |value: &Vec<u8>| {
        [b"\"", &value.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..])[..], b"\""].concat()
    };
    row.iter()
        .map(|value| if needs_quotes(value) { quoted(value) } else { value.clone() })
        .collect::<Vec<_>>()
        .join(&b',')
}

impl Table {
    fn text(&self) -> Vec<u8> {
        let needs_quotes = |value: &[u8]| {
            self.quotes_all || value.starts_with(b"\"") || value.iter().any(|byte| b",\r\n".contains(byte))
        };
        let lines =
            self.rows.iter().map(|row| if self.is_csv { csv(row, needs_quotes) } else { row.join(&b'\t') });
        let mut text = lines.collect::<Vec<_>>().join(self.line_end.as_bytes());
        text.extend(self.line_end.bytes().filter(|_| self.rows.len().is_multiple_of(2)));
        text
    }

    fn data(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.iter().any(|value| !value.is_empty()))
    }

    fn key_of<'a>(&self, row: &'a Row) -> Option<Vec<&'a [u8]>> {
        self.key
            .iter()
            .map(|&column| Some(&row[column][..]).filter(|&value| !value.is_empty() && value != br"\N"))
            .collect()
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
            "- --how {} --on {}={} --fill F --skip 0 --output-delimiter comma --memory {}",
            self.how,
            key(Side::Left),
            key(Side::Right),
            self.memory
        );
        for side in Side::BOTH {
            let Table { is_csv, width, .. } = self.tables[side];
            flags += &format!(
                " --{side}-delimiter {} --{side}-columns {width}",
                if is_csv { "comma" } else { "tab" }
            );
        }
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

    fn pair(&self, left: &Row, right: &Row) -> bool {
        self.tables.left.key_of(left).is_some_and(|key| Some(key) == self.tables.right.key_of(right))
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
            .map(|&(side, column)| pair[side].map_or(b"F".to_vec(), |row| row[column].clone()))
            .collect();
        [csv(&row, |value| value.iter().any(|byte| b",\"\r\n".contains(byte))), vec![b'\n']].concat()
    }

    fn check(&self, output: &[u8], account: &Account) {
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
                table.data().filter(|row| table.key_of(row).is_none()).count()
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
            self.tables[side].cuts.iter().map(|cut| cut * size / 1000).filter(|&cut| cut > 0).collect();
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
        let table = &self.tables[side];
        let hash = |row: &Row| stable_hash(KeyMaker::default().key(&table.key, |column| &row[column]));
        let rows = table
            .data()
            .filter(|row| table.key_of(row).is_some() && !self.spec().how.preserves(side.other()));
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

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn run_agrees(join in join(ALL_KINDS, true), held in select(&Side::BOTH[..]), threads in 1..=4usize, chunk_size in 1..200usize) {
        let (folder, spec) = (tempfile::tempdir().unwrap(), join.spec());
        let files = join.files(&folder);
        let open = |side: Side| TableReader::open(vec![files[side].part(LineBreaks::Quoted)], Reading { spec: &spec, side, chunk_size });
        let hash_join = HashJoin::new(&spec, Sides::try_new(open).unwrap(), held, LineBreaks::Quoted).unwrap();
        let outlet = Outlet::new("output", Vec::new());
        let account = hash_join.run(Budget { bytes: join.memory, may_spill: true }, threads, &outlet).unwrap();
        join.check(&outlet.into_inner(), &account);
    }

    #[test]
    fn reduce_side_agrees(
        join in join(ALL_KINDS, false),
        held in select(&Side::BOTH[..]),
        framing in select(&[Framing::Text, Framing::Packed][..]),
        reducers in 1..=7usize,
        spread in 0..=7usize,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (files, job) = (join.files(&folder), job(framing, reducers));
        let mut briefing = Briefing { held, ..Briefing::from(join.spec()) };
        briefing.routing.hot_keys = Side::BOTH.iter().filter(|_| spread > 0).flat_map(|&side| join.hot_keys(side, spread)).collect();
        briefing.routing.hot_keys.sort_by_key(|key| key.hash);
        briefing.routing.hot_keys.dedup_by_key(|key| key.hash);
        let (tagged, output, mut account) = (Outlet::new("tagged", Vec::new()), Outlet::new("output", Vec::new()), Account::default());
        for side in Side::BOTH {
            for (part, split) in join.splits(side, &files[side]) {
                let membership = Membership { sides: vec![side], depth: 0, names: Vec::new() };
                account.add(mapper::send(vec![(part, membership)], vec![split], &briefing, &job, &tagged).unwrap());
            }
        }
        for input in shuffle(&tagged.into_inner(), framing, reducers) {
            account.add(reducer::Flags::default().run_on(&input[..], &job, &output).unwrap());
        }
        join.check(&output.into_inner(), &account);
    }

    #[test]
    fn map_side_agrees_and_keeps_the_order(join in join(&["inner", "left", "semi", "anti"], false)) {
        let folder = tempfile::tempdir().unwrap();
        let files = join.files(&folder);
        let briefing = Briefing { shipped: vec![files.right.location.path.clone()], ..Briefing::from(Spec { memory: None, ..join.spec() }) };
        let output = Outlet::new("output", Vec::new());
        for (part, _) in join.splits(Side::Left, &files.left) {
            map_join::join_as_planned(vec![part], &briefing, &Environment::default(), &output).unwrap();
        }
        prop_assert_eq!(output.into_inner().escape_ascii().to_string(), join.expected().escape_ascii().to_string());
    }
}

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
        for (index, bucket) in mrjoin::shuffle::address::Class::Hashed.buckets(reducers, 2).iter().enumerate()
        {
            assert_eq!(
                [b"0k", b"1L"].map(|tag| partition(&[&bucket[..], tag].concat(), reducers)),
                [index % reducers; 2]
            );
        }
    }
}
