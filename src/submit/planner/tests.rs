//! Plans for made-up listings, up to sizes that no test cluster holds.

use clap::Parser;
use mrjoin_core::shuffle::skew::FrequentKeys;
use mrjoin_core::spec::JoinFlags;

use super::*;
use crate::submit::properties::properties;

const GB: u64 = 1_000_000_000;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    join: JoinFlags,
    #[command(flatten)]
    job: JobFlags,
}

/// Rows of 125 bytes, all needed, in files of 1 GB at most.
fn table(bytes: u64) -> Survey {
    let files = vec![(bytes.min(GB), None); bytes.div_ceil(GB) as usize];
    Survey { files, text_bytes: bytes, rows: bytes / 125, record_bytes: bytes, ..Survey::default() }
}

fn parse(flags: &str) -> Flags {
    Flags::parse_from(["mrjoin"].into_iter().chain(flags.split_whitespace()))
}

fn try_plan(left: Survey, right: Survey, flags: &str) -> Result<JobPlan> {
    plan_at(&Config::default(), true, Sides { left, right }, flags)
}

fn plan_at(config: &Config, may_split_bzip2: bool, surveys: Sides<Survey>, flags: &str) -> Result<JobPlan> {
    let Flags { join, job } = parse(flags);
    let (spec, flags, surveys) = (&join.into_spec()?, &job, &surveys);
    let (is_self_join, counts_left) = (false, false);
    Planner {
        spec,
        flags,
        config,
        surveys,
        spread: Spread { hosts: 1, network: 1, split: None },
        is_self_join,
        may_split_bzip2,
        counts_left,
        not_native: None,
    }
    .plan()
}

#[test]
fn an_old_hadoop_never_splits_bzip2() {
    let mappers = |may_split| {
        let left = Survey { files: vec![(GB, Some(Codec::Bzip2))], ..table(5 * GB) };
        plan_at(&Config::default(), may_split, Sides { left, right: table(1000) }, "--io hadoop")
            .unwrap()
            .shape
            .mappers
    };
    assert_eq!((mappers(true), mappers(false)), (10, 1));
}

fn plan(left: u64, right: u64, flags: &str) -> JobPlan {
    try_plan(table(left), table(right), flags).unwrap()
}

#[test]
fn a_table_that_fits_is_shipped_if_the_join_allows() {
    let choice =
        |left, right, flags| Some(plan(left, right, flags)).map(|plan| (plan.strategy, plan.held)).unwrap();
    assert_eq!(choice(100 * GB, GB, ""), (Strategy::Map, Side::Right));
    assert_eq!(choice(GB, 100 * GB, ""), (Strategy::Map, Side::Left));
    assert_eq!(choice(GB, 100 * GB, "--how right"), (Strategy::Map, Side::Left));
    for flags in [
        "--how left",
        "--how semi",
        "--how full",
        "--memory 100m",
        "--sorted",
        "-D mapreduce.map.memory.mb=1024",
    ] {
        assert_eq!(choice(GB, 100 * GB, flags), (Strategy::Reduce, Side::Left), "{flags}");
    }
    assert_eq!(choice(GB, 100 * GB, "--unique right"), (Strategy::Reduce, Side::Right));
    assert!(try_plan(table(GB), table(GB), "--how full --strategy map").is_err());
}

#[test]
fn a_few_gigabytes_are_joined_in_the_master_if_its_logs_can_be_had() {
    let mut config = Config::default();
    config.set("mapreduce.framework.name", "yarn");
    let tasks = |config: &Config, left| {
        let plan = plan_at(config, true, Sides { left: table(left), right: table(GB / 10) }, "").unwrap();
        (plan.shape.mappers, plan.shape.in_master)
    };
    assert_eq!(tasks(&config, 3 * GB), (2, false));
    config.set("yarn.log-aggregation-enable", "true");
    assert_eq!((tasks(&config, 3 * GB), tasks(&config, 5 * GB)), ((1, true), (3, false)));
}

#[test]
fn narrow_rows_make_more_runs_and_so_smaller_sorted_blocks() {
    let block = |width: u64| {
        let narrow = || Survey { rows: 32 * GB / width, ..table(32 * GB) };
        try_plan(narrow(), narrow(), "--sorted").unwrap().routing.sorted_blocks.unwrap()
    };
    assert!(block(12) < block(1000) / 2);
}

/// `docs/performance.md` works this one out.
#[test]
fn ten_terabytes() {
    let JobPlan { strategy, shape, routing, memory, .. } = plan(8000 * GB, 2000 * GB, "");
    assert_eq!((strategy, shape.reads, shape.writes), (Strategy::Reduce, Io::Direct, Io::Direct));
    assert_eq!(
        (shape.mappers, shape.reducers, routing.buckets_per_reducer, memory),
        (4657, 1000, 16, 256 * MIB)
    );
    assert_eq!((shape.mapper.memory_mb, shape.reducer.unwrap().memory_mb), (2036, 1088));
}

#[test]
fn many_small_files_take_few_mappers() {
    let left = Survey { files: vec![(2 * MIB, None); 100_000], ..table(200_000 * MIB) };
    assert_eq!(try_plan(left, table(1000), "").unwrap().shape.mappers, 98);
}

#[test]
fn auto_leaves_io_to_hadoop_where_direct_is_not_known_to_be_right() {
    let io = |left: Survey, flags| {
        try_plan(left, table(1000), flags).map(|plan| (plan.shape.reads, plan.shape.writes)).ok()
    };
    let encrypted = Survey { not_native: Some("an encryption zone".into()), ..table(GB) };
    assert_eq!(io(table(GB), ""), Some((Io::Direct, Io::Direct)));
    assert_eq!(io(table(1000), ""), Some((Io::Hadoop, Io::Hadoop)));
    assert_eq!(
        io(table(GB), "-D mapreduce.output.fileoutputformat.compress=true"),
        Some((Io::Hadoop, Io::Hadoop))
    );
    assert_eq!(
        io(Survey { files: vec![(GB, Some(Codec::Bzip2))], ..table(GB) }, ""),
        Some((Io::Hadoop, Io::Direct))
    );
    assert_eq!(io(encrypted.clone(), ""), Some((Io::Hadoop, Io::Direct)));
    assert_eq!(io(encrypted, "--io direct"), None);
}

#[test]
fn only_a_side_that_is_not_preserved_is_copied() {
    let skewed = || Survey { frequent_keys: FrequentKeys([(7, 10 * GB / 250)].into()), ..table(10 * GB) };
    for (how, is_spread) in
        [("inner", true), ("left", true), ("semi", true), ("anti", true), ("right", false), ("full", false)]
    {
        let plan = try_plan(skewed(), table(10 * GB), &format!("--how {how} --reducers 8")).unwrap();
        assert_eq!(
            plan.routing.hot_keys.iter().map(|key| key.reducers).sum::<usize>(),
            if is_spread { 8 } else { 0 },
            "{how}"
        );
    }
}

#[test]
fn the_users_properties_win_and_the_sites_jvm_options_stay() {
    let mut site = Config::default();
    site.set("mapreduce.framework.name", "yarn");
    site.set("mapreduce.map.java.opts", "-XX:+UseG1GC -Dsite=1 -Xms1g -Xmx4g");
    let job = properties("", &plan(GB, 1000, "").shape, &parse("-D mapreduce.map.memory.mb=999").job, &site);
    assert_eq!(job["mapreduce.map.memory.mb"], "999");
    assert_eq!(
        job["mapreduce.map.java.opts"],
        "-XX:+UseG1GC -Dsite=1 -XX:CompressedClassSpaceSize=64m -XX:TieredStopAtLevel=1 \
         -Dfile.encoding=UTF-8 -Xmn48m -Xmx192m"
    );
}

/// `MergeManagerImpl.reserve` admits a segment of up to a quarter of its share while any of the share is free.
#[test]
fn the_reducers_merge_fits_the_old_generation() {
    let mut site = Config::default();
    site.set("mapreduce.framework.name", "yarn");
    for bytes in [1000, 100 * GB] {
        let plan = plan(bytes, bytes, "--strategy reduce");
        let job = properties("", &plan.shape, &parse("").job, &site);
        let share: f64 = job
            .get("mapreduce.reduce.shuffle.input.buffer.percent")
            .map_or(0.7, |share| share.parse().unwrap());
        let heap = plan.shape.reducer.unwrap().heap_mb as f64;
        assert!(1.25 * share * heap + 24.0 < heap - 64.0, "{share} of {heap}");
    }
}
