//! Refuses job options that would corrupt the result. Outside Hadoop there are none.

use super::Environment;
use crate::error::{Result, bail};
use crate::plan::Layout;
use crate::shuffle::wire::Framing;

fn require(job: &Environment, property: &str, harmless: &str, harm: &str) -> Result<()> {
    match job.get(property) {
        Some(value) if !value.eq_ignore_ascii_case(harmless) => {
            bail!(Setup, "{property}={value} would {harm}; remove it")
        }
        _ => Ok(()),
    }
}

/// Every task must see the job's properties, and its failure must fail the job.
pub fn check_job(job: &Environment) -> Result<()> {
    let readers = ["map", "reduce"].map(|stage| job.class(&format!("stream.{stage}.output.reader.class")));
    if job.is_hadoop() && !readers.iter().flatten().any(|reader| reader.ends_with("Reader")) {
        bail!(Setup, "the job's properties are cut short; raise -D stream.jobconf.truncate.limit");
    }
    const HARM: &str = "let the job succeed without a failed task's rows";
    require(job, "stream.non.zero.exit.is.failure", "true", HARM)?;
    require(job, "mapreduce.map.failures.maxpercent", "0", HARM)?;
    require(job, "mapreduce.reduce.failures.maxpercent", "0", HARM)?;
    require(job, "mapreduce.map.skip.maxrecords", "0", HARM)?;
    require(job, "mapreduce.reduce.skip.maxgroups", "0", HARM)
}

/// Standard input must be all the lines of one file's split, and nothing else.
pub fn check_input(job: &Environment) -> Result<()> {
    if let Some(format) = job.class("mapred.input.format.class").filter(|&format| format != "TextInputFormat")
    {
        bail!(
            Setup,
            "{format} hides the file's name or adds to its lines; remove -inputformat and -inputreader"
        );
    }
    if job.class("stream.map.input.writer.class").is_some_and(|writer| writer != "TextInputWriter") {
        bail!(Setup, "the mapper's input must be text; remove -io and -D stream.map.input");
    }
    require(job, "textinputformat.record.delimiter", "\n", "cut rows in other places")?;
    require(job, "stream.map.input.ignoreKey", "true", "put an offset before each line")?;
    require(job, "mapreduce.input.linerecordreader.line.maxlength", "2147483647", "drop long lines")?;
    require(
        job,
        "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
        "false",
        "drop sub-folders",
    )
}

pub fn check_map_only(job: &Environment) -> Result<()> {
    if job.is_hadoop() && job.reducers() != Some(0) {
        bail!(Setup, "a map-side join has no reducers; add -numReduceTasks 0");
    }
    Ok(())
}

/// The shuffle must bring a bucket's rows together, unchanged and in order. Returns its framing.
pub fn check_shuffle(job: &Environment) -> Result<Framing> {
    const HARM: &str = "part or reorder the rows of a key";
    if job.reducers() == Some(0) || (job.is_hadoop() && job.get("stream.reduce.streamprocessor").is_none()) {
        bail!(Setup, "a reduce-side join needs -reducer reduce-join-reducer, and -numReduceTasks 1 or more");
    }
    if job.class("mapred.partitioner.class").is_some_and(|partitioner| partitioner != "HashPartitioner") {
        bail!(Setup, "another partitioner would {HARM}; remove -partitioner");
    }
    if job.get("mapred.combiner.class").is_some() {
        bail!(Setup, "a combiner would join parts of the tables; remove -combiner");
    }
    require(job, "mapreduce.job.output.key.comparator.class", "", HARM)?;
    require(job, "mapreduce.job.output.group.comparator.class", "", HARM)?;
    require(job, "stream.num.map.output.key.fields", "1", HARM)?;
    require(job, "stream.map.output.field.separator", "\t", HARM)?;
    require(job, "stream.reduce.input.field.separator", "\t", HARM)?;
    match (job.class("stream.map.output.reader.class"), job.class("stream.reduce.input.writer.class")) {
        (None | Some("TextOutputReader"), None | Some("TextInputWriter")) => Ok(Framing::Text),
        (Some("RawBytesOutputReader"), Some("RawBytesInputWriter")) => Ok(Framing::Packed),
        _ => bail!(
            Setup,
            "-D stream.map.output and -D stream.reduce.input must both be text, or both rawbytes"
        ),
    }
}

/// Hadoop splits each output line into key and value, and joins them again. `stage` is `map` or `reduce`.
pub fn check_output(job: &Environment, stage: &str, layout: &Layout) -> Result<()> {
    let is_our_delimiter = |property: &str| {
        job.get(property).unwrap_or("\t").as_bytes() == layout.writing.format.delimiter.bytes()
    };
    let key_fields = job.number(&format!("stream.num.{stage}.output.key.fields")).unwrap_or(1);
    let survives = match job.class(&format!("stream.{stage}.output.reader.class")) {
        None | Some("KeyOnlyTextOutputReader") => true,
        Some("TextOutputReader") => {
            is_our_delimiter(&format!("stream.{stage}.output.field.separator"))
                && is_our_delimiter("mapreduce.output.textoutputformat.separator")
                && layout.width.is_none_or(|width| width > key_fields)
        }
        Some(_) => false,
    };
    if !survives {
        bail!(
            Setup,
            "Hadoop would add a tab to each output line, or otherwise change it; \
             add -D stream.{stage}.output=keyonlytext"
        );
    }
    Ok(())
}
