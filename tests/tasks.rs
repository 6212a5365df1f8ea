//! The tasks under the environment that Streaming gives them. `hadoop::by_hand`
//! checks it against the real one.

use crate::util::Dir;

const JOB: &str = "export stream_map_output_reader_class=o.TextOutputReader stream_reduce_output_reader_class=o.TextOutputReader \
    stream_reduce_streamprocessor=r mapred_input_format_class=o.TextInputFormat mapreduce_map_input_start=0 mapreduce_map_input_length=99 \
    mapreduce_map_input_file=hdfs://nn:9000/in/a.txt mapreduce_input_fileinputformat_inputdir=hdfs://nn:9000/in";
const MAP_JOIN: &str = "mapreduce_job_reduces=0 map-join-mapper --right b.txt";
const MAPPER: &str = "mapreduce_job_reduces=1 reduce-join-mapper --right b.txt";

fn in_a_job() -> Dir {
    let mut dir = Dir::new();
    dir.prelude += &format!("\n{JOB}");
    dir
}

#[test]
fn options_that_corrupt_the_result_are_refused() {
    let dir = in_a_job();
    for (variable, mend) in [
        ("mapred_input_format_class=o.CombineTextInputFormat", "-inputformat"),
        ("stream_map_input_writer_class=o.KeyOnlyTextInputWriter", "-io"),
        ("stream_map_input_ignoreKey=false", "offset"),
        ("mapreduce_input_linerecordreader_line_maxlength=100", "drop long lines"),
        ("mapred_partitioner_class=o.KeyFieldBasedPartitioner", "-partitioner"),
        ("mapred_combiner_class=o.PipeCombiner", "-combiner"),
        ("stream_num_map_output_key_fields=2", "stream.num.map.output.key.fields"),
        ("mapreduce_job_output_key_comparator_class=o.KeyFieldBasedComparator", "comparator"),
        ("stream_map_output_reader_class=o.RawBytesOutputReader", "both rawbytes"),
        ("stream_reduce_streamprocessor=", "-reducer"),
        ("stream_map_output_reader_class= stream_reduce_output_reader_class=", "truncate.limit"),
        ("textinputformat_record_delimiter=x", "cut rows"),
        ("mapreduce_map_failures_maxpercent=5", "failed task"),
    ] {
        dir.sh(&format!("{variable} {MAPPER} <a.txt")).fails(5, mend);
    }
    dir.sh("mapreduce_job_reduces=0 reduce-join-mapper --right b.txt <a.txt").fails(5, "-numReduceTasks 1");
    dir.sh("mapreduce_job_reduces=1 map-join-mapper --right b.txt <a.txt").fails(5, "-numReduceTasks 0");
    for flags in ["--output-delimiter comma", "--select left.2"] {
        dir.sh(&format!("{MAP_JOIN} {flags} <a.txt")).fails(5, "stream.map.output=keyonlytext");
    }
    for flags in ["--how right", "--how full", "--unique left"] {
        dir.sh(&format!("{MAP_JOIN} {flags} <a.txt")).fails(5, "reduce-side");
    }
    dir.sh(&format!("mapreduce_map_input_file=/in/b.txt {MAP_JOIN} <b.txt")).fails(2, "in both tables");
    let namesake = "mapreduce_map_input_file=/in/b.txt mapreduce_input_fileinputformat_inputdir=/in/b.txt";
    dir.sh(&format!("{namesake} {MAP_JOIN} --left-header <a.txt")).fails(2, "#other-name");
    dir.sh(&format!("mapreduce_input_fileinputformat_inputdir=/in,/in/a.txt {MAP_JOIN} <a.txt"))
        .fails(2, "read twice");
}

#[test]
fn the_account_is_reported_as_counters() {
    let ran = in_a_job().sh(&format!("{MAP_JOIN} <a.txt")).ok();
    assert!(!ran.stderr.contains("right_matched"), "no task can know it");
    ["left_read,3", "left_matched,1", "left_unmatched,2", "right_read,3", "written,3"]
        .iter()
        .fold(ran, |ran, counter| ran.says(&format!("reporter:counter:mrjoin,{counter}\n")));
}

#[test]
fn a_closed_pipe_is_fatal() {
    in_a_job().sh(&format!("seq 400000 >n; {MAP_JOIN} --how left <n | head -c 1")).fails(8, "Broken pipe");
}

#[test]
fn a_task_that_is_loading_reports_progress() {
    in_a_job()
        .sh(&format!("seq 3000000 >b.txt; mapreduce_task_timeout=50 {MAP_JOIN} <a.txt"))
        .ok()
        .says("reporter:status:");
}

#[test]
fn headers_and_titles_are_at_offset_zero_only() {
    let dir = in_a_job();
    dir.write("b.txt", "id\tw\n1\tx\n");
    let later = |flags: &str| dir.sh(&format!("mapreduce_map_input_start=70 {MAP_JOIN} {flags} <a.txt"));
    later("--on id").fails(2, "--left-columns");
    later("--header").fails(2, "--no-output-header");
    later("--header --no-output-header --left-skip 2").prints("1\thuangbo\tx\n");
    later("--on id --header --left-columns id,name").prints("id\tname\tw\n1\thuangbo\tx\n");
    later("--right-header --bad-rows skip").fails(2, "--left-columns");
    later("--right-header --left-columns 3").fails(4, "a.txt: line 1 of the split at byte 70");
    dir.sh(&format!("{MAP_JOIN} --on id --header --left-columns id,name <b.txt"))
        .fails(4, r#"the header is "id", "w""#);
    dir.sh(&format!("echo Title | {MAP_JOIN} --header --left-skip 2")).fails(5, "split.minsize");
    dir.sh(&format!("echo | {MAP_JOIN} --header")).fails(5, "ends before the header");
}

#[test]
fn what_hadoop_would_cut_is_refused() {
    let dir = Dir::new();
    dir.write("l.csv", "1,a\n2,\"b\nc\"\n").write("r.csv", "1,x\n").write("wide", b"\xFF\xFE1\0\n\0");
    dir.sh("map-join-mapper --right r.csv l.csv --columns 2 --bad-rows skip")
        .fails(4, "l.csv: line 2: a quote is not closed on its line");
    dir.sh("map-join-mapper --right l.csv r.csv").fails(4, r#"l.csv: line 2: "b\nc" holds a line break"#);
    dir.sh("map-join-mapper --right b.txt <wide").fails(4, "UTF-16");
}

#[test]
fn names_match_by_whole_components_within_the_input() {
    let dir = in_a_job();
    for (file, name, tag) in [
        ("/in/r/part-0", "r", "0k"),
        ("/in/rr/part-0", "r", "1L"),
        ("/in/x/r/part-0", "x/r", "0k"),
        ("/in/r/part-0", "/r", "1L"),
        ("/in/r/part-0", "/in/r", "0k"),
        ("/in/r/part-0", "hdfs:///in/r", "0k"),
        ("/in/r/part-0", "hdfs://other:9000/in/r", "1L"),
        ("/in/b-1.txt", "'b-*.txt'", "0k"),
        ("/up/in/part-0", "up", "1L"),
    ] {
        let inputs = "mapreduce_input_fileinputformat_inputdir=/in,/up/in";
        let mapper = format!(
            "{inputs} mapreduce_map_input_file=hdfs://nn:9000{file} reduce-join-mapper --right {name}"
        );
        dir.sh(&format!("echo 1 | {mapper} | grep ^149 | cut -f1")).prints(&format!("1490{tag}\n"));
    }
}

#[test]
fn the_three_tasks_carry_no_hdfs_client() {
    let count = |program: &str| {
        Dir::new().sh(&format!("grep -ac dfs.client.failover $(command -v {program}) || true")).stdout
    };
    assert_ne!(count("mrjoin"), "0\n");
    for program in ["reduce-join-mapper", "reduce-join-reducer", "map-join-mapper"] {
        assert_eq!(count(program), "0\n");
    }
}

#[test]
fn the_map_side_task_says_when_no_key_matches() {
    let dir = Dir::new();
    dir.sh("map-join-mapper --right pdts.txt <orders.txt").prints("").says("no key matches");
    assert_eq!(dir.sh("map-join-mapper --right pdts.txt --on 2=1 <orders.txt").ok().stderr, "");
}
