//! The Hadoop properties that carry out a plan.

use std::collections::BTreeMap;

use mrjoin_core::rows::Codec;
use mrjoin_storage::Config;

use super::flags::JobFlags;
use super::shape::{Container, IN_MASTER, Io, Shape};

/// What the master of a small job takes.
const MASTER_MB: u64 = 512;

/// Ours, with the user's `-D` over them. `config` is the site's.
pub fn properties(name: &str, shape: &Shape, flags: &JobFlags, config: &Config) -> BTreeMap<String, String> {
    let mut job = Properties(BTreeMap::new());
    job.set("mapreduce.job.name", flags.name.as_deref().unwrap_or(name));
    for (name, value) in
        [("mapreduce.job.queuename", flags.queue.as_deref()), ("fs.defaultFS", flags.fs.as_deref())]
    {
        value.into_iter().for_each(|value| job.set(name, value));
    }
    job.input(shape);
    job.output(shape, flags.compress);
    if config.is_local_mode() {
        job.set("mapreduce.framework.name", "local");
    } else {
        job.containers(shape, config);
    }
    job.set("mapreduce.client.progressmonitor.pollinterval", 200);
    job.set("mapreduce.client.completion.pollinterval", 200);
    job.0.extend(flags.properties.iter().cloned());
    job.0
}

struct Properties(BTreeMap<String, String>);

impl Properties {
    fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    fn input(&mut self, shape: &Shape) {
        if shape.reads == Io::Direct {
            self.set("mapreduce.input.lineinputformat.linespermap", 1 + super::pace::padding(shape.mappers));
        } else {
            self.set("mapreduce.input.fileinputformat.input.dir.recursive", true);
            self.set("mapreduce.input.fileinputformat.split.minsize", shape.split_bytes + 1);
        }
    }

    fn output(&mut self, shape: &Shape, codec: Option<Codec>) {
        self.set(
            if shape.reducers == 0 { "stream.map.output" } else { "stream.reduce.output" },
            "keyonlytext",
        );
        if shape.reducers > 0 {
            self.set("stream.map.output", "rawbytes");
            self.set("stream.reduce.input", "rawbytes");
            // The blocks are compressed already, and few enough to need no room for their index.
            self.set("mapreduce.map.output.compress", false);
            self.set("mapreduce.map.sort.spill.percent", 0.99);
            self.set("io.file.buffer.size", 128 << 10);
        }
        let codec = codec.filter(|_| shape.writes == Io::Hadoop);
        self.set("mapreduce.output.fileoutputformat.compress", codec.is_some());
        if let Some(codec) = codec {
            let class = match codec {
                Codec::Gzip => "Gzip",
                Codec::Bzip2 => "BZip2",
                Codec::Deflate => "Default",
                Codec::Zstd => "ZStandard",
                Codec::Snappy => "Snappy",
            };
            self.set(
                "mapreduce.output.fileoutputformat.compress.codec",
                format!("org.apache.hadoop.io.compress.{class}Codec"),
            );
        }
    }

    fn containers(&mut self, shape: &Shape, config: &Config) {
        for (stage, container) in [("map", Some(shape.mapper)), ("reduce", shape.reducer)] {
            let Some(Container { memory_mb, heap_mb }) = container else { continue };
            let name = format!("mapreduce.{stage}.java.opts");
            let site = config.get(&name).or_else(|| config.get("mapred.child.java.opts"));
            let admin = config.get(&format!("mapreduce.admin.{stage}.child.java.opts"));
            self.set(
                &name,
                format!(
                    "{} -Xmn{}m -Xmx{heap_mb}m",
                    quick_jvm(site, admin, &HEAP_OPTIONS),
                    heap_mb.min(256) / 4
                ),
            );
            self.set(&format!("mapreduce.{stage}.memory.mb"), memory_mb);
            self.set(&format!("mapreduce.{stage}.env.LC_ALL"), "C.UTF-8");
        }
        if shape.reducers > 0 {
            self.set("mapreduce.task.io.sort.mb", shape.sort_buffer_mb);
            // The merge may take a quarter more than its share, and all of that must fit the old generation.
            self.set("mapreduce.reduce.shuffle.input.buffer.percent", 0.5);
            // A reducer that waits for mappers keeps one of them from running.
            self.set("mapreduce.job.reduce.slowstart.completedmaps", 1);
        }
        // The master of a large job is busy enough to need the better compiler and collector.
        if shape.mappers + shape.reducers <= 100 {
            let name = "yarn.app.mapreduce.am.command-opts";
            let site = config.get(name).or(Some("-Xmx1024m".into()));
            self.set(name, quick_jvm(site, config.get("yarn.app.mapreduce.am.admin-command-opts"), &[]));
            self.set("yarn.app.mapreduce.am.env.LC_ALL", "C.UTF-8");
            self.set("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", 200);
        }
        if shape.cores > 1 {
            self.set("mapreduce.map.cpu.vcores", shape.cores);
        }
        self.set(IN_MASTER, shape.in_master);
        if shape.in_master {
            let name = "yarn.app.mapreduce.am.resource.mb";
            let site = config.get(name).and_then(|megabytes| megabytes.parse().ok()).unwrap_or(1536);
            let largest_task =
                shape.mapper.memory_mb.max(shape.reducer.map_or(0, |reducer| reducer.memory_mb));
            self.set(name, (largest_task + MASTER_MB).max(site).min(config.largest_container_mb()));
            if shape.cores > 1 {
                self.set("yarn.app.mapreduce.am.resource.cpu-vcores", shape.cores);
            }
        }
    }
}

/// The plan sizes a task's heap, with a small young generation so that the sort buffer fits the old one.
const HEAP_OPTIONS: [&str; 5] = ["-Xms", "-Xmx", "-Xmn", "-XX:NewSize", "-XX:MaxNewSize"];

/// The site's options but for `dropped` ones, and those of a JVM that starts quickly
/// and passes any file name on intact.
fn quick_jvm(site: Option<String>, admin: Option<String>, dropped: &[&str]) -> String {
    let mut options: Vec<_> = site.iter().flat_map(|options| options.split(' ')).collect();
    options.retain(|option| !dropped.iter().any(|prefix| option.starts_with(prefix)));
    // A JVM that is given two collectors does not start.
    let is_collector = |option: &str| option.starts_with("-XX:+Use") && option.ends_with("GC");
    if !site.iter().chain(&admin).flat_map(|options| options.split_whitespace()).any(is_collector) {
        options.push("-XX:+UseSerialGC");
    }
    // Otherwise the JVM reserves a gigabyte for classes, which YARN's check of virtual memory counts.
    options.extend(["-XX:CompressedClassSpaceSize=64m", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"]);
    options.join(" ")
}
