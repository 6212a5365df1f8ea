//! The Java classes by which a definition says what its files are.

pub const LAZY_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

pub struct Classes {
    /// As STORED AS has it.
    pub name: &'static str,
    pub input_format: &'static str,
    pub output_format: &'static str,
    pub serde: &'static str,
}

pub const TEXT: Classes = Classes {
    name: "textfile",
    input_format: "org.apache.hadoop.mapred.TextInputFormat",
    output_format: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    serde: LAZY_SERDE,
};

pub const SEQUENCE: Classes = Classes {
    name: "sequencefile",
    input_format: "org.apache.hadoop.mapred.SequenceFileInputFormat",
    output_format: "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
    serde: LAZY_SERDE,
};

/// Tables of the last three can be created, dropped and altered, though not read or written.
pub const ALL: [Classes; 7] = [
    TEXT,
    Classes {
        name: "parquet",
        input_format: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
        output_format: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
        serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    },
    Classes {
        name: "orc",
        input_format: "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
        output_format: "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
        serde: "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
    },
    Classes { name: "jsonfile", serde: "org.apache.hadoop.hive.serde2.JsonSerDe", ..TEXT },
    SEQUENCE,
    Classes {
        name: "rcfile",
        input_format: "org.apache.hadoop.hive.ql.io.RCFileInputFormat",
        output_format: "org.apache.hadoop.hive.ql.io.RCFileOutputFormat",
        serde: "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
    },
    Classes {
        name: "avro",
        input_format: "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
        output_format: "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
        serde: "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
    },
];

pub fn named(name: &str) -> Option<&'static Classes> {
    let name = match name {
        "orcfile" | "parquetfile" | "avrofile" => name.trim_end_matches("file"),
        other => other,
    };
    ALL.iter().find(|classes| classes.name == name)
}

/// Without its package, since the same SerDe has lived in several.
pub fn short_name(class: &str) -> String {
    class.rsplit('.').next().unwrap_or(class).to_lowercase()
}
