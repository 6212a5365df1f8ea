//! How a declared table's files are read and written, by its SerDe or its data source.

use std::sync::Arc;

use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::plan::{RowRules, Schema, TableDef, TableId};
use mrjoin_core::rows::{Codec, Delimiter};
use mrjoin_core::spec::{BadRows, Columns, TableSpec};
use mrjoin_core::text::Text;
use mrjoin_formats::output::{Compression, Encoding};
use mrjoin_formats::{Layout, Syntax, TextLayout};
use mrjoin_values::Engine;
use mrjoin_values::parse::Grammar;

use crate::classes::{self, short_name};
use crate::definition::{Definition, Storage};
use crate::settings::Settings;

/// Those of Spark's options that change nothing, or that are carried out where they matter.
const HARMLESS_OPTIONS: [&str; 8] = [
    "serialization.format",
    "path",
    "compression",
    "codec",
    "mergeschema",
    "inferschema",
    "partitionoverwritemode",
    "multiline",
];

/// The files of a table, or of one of its partitions.
pub struct Files<'a> {
    pub table: &'a Definition,
    pub storage: &'a Storage,
    pub width: usize,
    pub settings: &'a Settings,
}

#[derive(PartialEq)]
enum Family {
    Parquet,
    Orc,
    Text(String),
}

/// What the SerDes and sources of text differ in.
struct TextStyle {
    delimiter: Vec<u8>,
    syntax: Syntax,
    null: Option<String>,
    /// Those of the core's scanner.
    quotes: bool,
    escapes: bool,
    has_header: bool,
}

impl TextStyle {
    fn of(syntax: Syntax) -> TextStyle {
        TextStyle { delimiter: vec![1], syntax, null: None, quotes: false, escapes: false, has_header: false }
    }
}

impl Files<'_> {
    /// As in Hive, a partition's own count first, and the table's TBLPROPERTIES for more than its SerDe's.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        fn find<'p>(properties: &'p crate::Properties, name: &str) -> Option<&'p str> {
            properties.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
        }
        let is_a_partition = !std::ptr::eq(self.storage, &self.table.storage);
        let own = find(&self.storage.serde_properties, name).filter(|_| is_a_partition);
        own.or(find(&self.table.properties, name)).or(find(&self.table.storage.serde_properties, name))
    }

    fn only(&self, name: &str, allowed: &[&str]) -> Result<()> {
        match self.get(name) {
            Some(value) if !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value)) => {
                bail!(Usage, "{} has {name}={value:?}, which is not supported", self.table.key)
            }
            _ => Ok(()),
        }
    }

    /// Hive takes a number for a byte, and of any other text just the first character.
    fn byte(&self, names: &[&str], default: u8) -> u8 {
        let given = names.iter().find_map(|name| self.get(name)).unwrap_or_default();
        given
            .parse::<i8>()
            .map_or_else(|_| given.chars().next().map_or(default, |c| c as u8), |byte| byte as u8)
    }

    fn family(&self) -> Family {
        match self.table.provider().unwrap_or_else(|| short_name(&self.storage.serde)).as_str() {
            "parquet" | "parquethiveserde" => Family::Parquet,
            "orc" | "orcserde" => Family::Orc,
            other => Family::Text(other.into()),
        }
    }

    /// These SerDes give strings, whatever the declaration says.
    pub fn has_only_strings(&self) -> bool {
        self.family() == Family::Text("opencsvserde".into())
    }

    pub fn layout(&self, bad_rows: BadRows) -> Result<Layout> {
        let switch =
            |name: &str| Settings::is_true(self.get(name).map(String::from).or(self.settings.of_hive(name)));
        let by_position = match self.family() {
            Family::Text(serde) => {
                return self.text_layout(&serde, bad_rows).map(|layout| Layout::Text(Arc::new(layout)));
            }
            Family::Parquet => switch("parquet.column.index.access").unwrap_or(false),
            Family::Orc => switch("orc.force.positional.evolution")
                .unwrap_or(matches!(self.settings.engine, Engine::Hive(4..))),
        };
        self.known_options(&[]).map(|()| Layout::Columnar { by_position })
    }

    fn known_options(&self, own: &[&str]) -> Result<()> {
        let is_known = |name: &str| {
            let name = name.to_lowercase();
            HARMLESS_OPTIONS.contains(&name.as_str())
                || own.contains(&name.as_str())
                || name.starts_with("parquet.")
                || name.starts_with("orc.")
        };
        match self
            .table
            .storage
            .serde_properties
            .keys()
            .find(|name| self.table.provider().is_some() && !is_known(name))
        {
            Some(name) => bail!(Usage, "the option {name} of {} is not supported", self.table.key),
            None => Ok(()),
        }
    }

    fn text_layout(&self, serde: &str, bad_rows: BadRows) -> Result<TextLayout> {
        let name = &self.table.key;
        let is_a_source = self.table.provider().is_some();
        if !is_a_source && self.storage.input_format != classes::TEXT.input_format {
            bail!(Usage, "{name} has the input format {}, which is not supported", self.storage.input_format);
        }
        let style = if is_a_source { self.of_source(serde)? } else { self.of_serde(serde)? };
        let lines = |property: &str| {
            self.get(property)
                .unwrap_or("0")
                .parse::<u64>()
                .map_err(|_| error!(Usage, "{name}: {property} is no number"))
        };
        let format = TableSpec {
            delimiter: Some(
                Delimiter::from_bytes(&style.delimiter)
                    .map_err(|cause| error!(Usage, "the delimiter of {name}: {cause}"))?,
            ),
            quotes: Some(style.quotes),
            escapes: Some(style.escapes),
            header_is_stated: true,
            columns: Some(Columns::Count(self.width)),
            skip: Some(lines("skip.header.line.count")? + u64::from(style.has_header)),
            ..TableSpec::default()
        };
        // Where there is no delimiter, a file cannot be wrong for lacking it.
        let bad_rows = if matches!(style.syntax, Syntax::Json { .. } | Syntax::Pattern(_)) {
            BadRows::Pad
        } else {
            bad_rows
        };
        let separators = [
            self.byte(&["collection.delim", "colelction.delim"], 2),
            self.byte(&["mapkey.delim"], 3),
            4,
            5,
            6,
            7,
            8,
        ];
        let mut nulls = Vec::from_iter(style.null.map(|null| Text(null.into())));
        if serde == "csv" && !nulls[0].is_empty() {
            nulls.push(Text::default());
        }
        let nests = serde == "lazysimpleserde";
        Ok(TextLayout {
            schema: Schema::given(&format, format.format_of("")).expect("its width is given"),
            def: TableDef::new(
                TableId::Named(name.to_string()),
                format,
                RowRules {
                    bad_rows,
                    as_is: true,
                    is_declared: true,
                    knows_quotes: true,
                    keeps_quoted_blanks: true,
                },
            ),
            syntax: style.syntax,
            nulls,
            separators: separators.into_iter().chain(DEEPER_SEPARATORS).filter(|_| nests).collect(),
            grammar: if is_a_source { Grammar::Ansi } else { Grammar::Stored },
            footer_lines: lines("skip.footer.line.count")? as usize,
        })
    }

    fn of_serde(&self, serde: &str) -> Result<TextStyle> {
        self.only("line.delim", &["\n", "10"])?;
        self.only("serialization.encoding", &["utf-8", "utf8"])?;
        self.only("serialization.last.column.takes.rest", &["false"])?;
        self.only("timestamp.formats", &[])?;
        let null = Some(self.get("serialization.null.format").unwrap_or(r"\N").to_owned());
        let character =
            |name: &str, default: u8| self.get(name).and_then(|text| text.bytes().next()).unwrap_or(default);
        Ok(match serde {
            "lazysimpleserde" => {
                let syntax = self
                    .get("escape.delim")
                    .map_or(Syntax::Delimited, |_| Syntax::Escaped(self.byte(&["escape.delim"], b'\\')));
                TextStyle {
                    delimiter: vec![self.byte(&["field.delim", "serialization.format"], 1)],
                    null,
                    ..TextStyle::of(syntax)
                }
            }
            "multidelimitserde" => {
                self.only("escape.delim", &[])?;
                TextStyle {
                    delimiter: self.get("field.delim").unwrap_or_default().into(),
                    null,
                    ..TextStyle::of(Syntax::Delimited)
                }
            }
            "opencsvserde" => {
                // Hive takes a quote as the escape for the default, which is a backslash.
                let escape =
                    Some(character("escapeChar", b'\\')).filter(|&escape| escape != b'"').unwrap_or(b'\\');
                TextStyle {
                    delimiter: vec![character("separatorChar", b',')],
                    ..TextStyle::of(Syntax::OpenCsv { quote: character("quoteChar", b'"'), escape })
                }
            }
            "regexserde" => {
                self.only("input.regex.case.insensitive", &["false"])?;
                let pattern = self
                    .get("input.regex")
                    .ok_or_else(|| error!(Usage, "{} has no input.regex", self.table.key))?;
                TextStyle {
                    null: Some(r"\N".into()),
                    ..TextStyle::of(Syntax::Pattern(format!("(?s){pattern}")))
                }
            }
            "jsonserde" if self.storage.serde.starts_with("org.apache.") => {
                TextStyle::of(Syntax::Json { is_hives: true })
            }
            _ => bail!(
                Usage,
                "{} has the SerDe {}, which is not supported",
                self.table.key,
                self.storage.serde
            ),
        })
    }

    fn of_source(&self, source: &str) -> Result<TextStyle> {
        self.only("encoding", &["utf-8", "utf8"])?;
        self.only("mode", &["permissive"])?;
        match source {
            "csv" => {
                self.known_options(&[
                    "sep",
                    "delimiter",
                    "header",
                    "nullvalue",
                    "quote",
                    "escape",
                    "encoding",
                    "mode",
                ])?;
                self.only("quote", &["\"", "", "\0"])?;
                self.only("escape", &["\\", "\""])?;
                let quotes = self.get("quote").is_none_or(|quote| quote == "\"");
                Ok(TextStyle {
                    delimiter: self
                        .get("sep")
                        .or(self.get("delimiter"))
                        .unwrap_or(",")
                        .replace(r"\t", "\t")
                        .into(),
                    syntax: Syntax::Delimited,
                    null: Some(self.get("nullValue").unwrap_or_default().into()),
                    quotes,
                    escapes: quotes && self.get("escape") != Some("\""),
                    has_header: self.get("header").is_some_and(|value| value.eq_ignore_ascii_case("true")),
                })
            }
            "json" | "text" => {
                self.known_options(&["encoding", "mode"])?;
                self.only("multiLine", &["false"])?;
                Ok(TextStyle::of(if source == "json" {
                    Syntax::Json { is_hives: false }
                } else {
                    Syntax::Lines
                }))
            }
            other => bail!(Usage, "{} is USING {other}, which is not supported", self.table.key),
        }
    }
}

/// With these, Hive's text nests 23 deep.
const DEEPER_SEPARATORS: [u8; 16] = [11, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 29];

/// How rows are written for a table, and the codec around its text.
pub fn encoding_of(files: &Files) -> Result<(Encoding, Option<Codec>)> {
    let (name, settings) = (&files.table.key, files.settings);
    let chosen = |properties: &[&str], more: &[&str]| {
        properties
            .iter()
            .find_map(|name| files.get(name))
            .map(String::from)
            .or(settings.any(more))
            .map(|codec| short_name(&codec))
    };
    let unknown = |codec: &str| error!(Usage, "writing {name} with the compression {codec} is not supported");
    let layout = match files.layout(BadRows::Fail)? {
        Layout::Text(layout) => layout,
        Layout::Columnar { .. } if files.family() == Family::Parquet => {
            let codec = chosen(
                &["compression", "parquet.compression"],
                &["spark.sql.parquet.compression.codec", "parquet.compression"],
            );
            return Ok((
                Encoding::Parquet(
                    compression(codec.as_deref().unwrap_or("snappy"), Compression::Gzip).map_err(unknown)?,
                ),
                None,
            ));
        }
        Layout::Columnar { .. } => {
            let codec = chosen(
                &["compression", "orc.compress"],
                &["spark.sql.orc.compression.codec", "orc.compress", "hive.exec.orc.default.compress"],
            );
            // Spark's own choice, zstd, is one that Hive before 4 cannot read.
            return Ok((
                Encoding::Orc(
                    compression(codec.as_deref().unwrap_or("zlib"), Compression::Deflate).map_err(unknown)?,
                ),
                None,
            ));
        }
    };
    let is_a_source = files.table.provider().is_some();
    if layout.footer_lines > 0 || (layout.def.format.skip > Some(0) && !is_a_source) {
        bail!(Usage, "{name} skips a header or a footer, so rows written to it would be lost");
    }
    let codec = match Settings::is_true(settings.any(&["hive.exec.compress.output"])) {
        _ if is_a_source => chosen(&["compression", "codec"], &[]),
        Some(true) => chosen(
            &[],
            &["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"],
        )
        .or(Some("deflate".into())),
        _ => None,
    };
    let codec = match codec.as_deref().map(|codec| codec.trim_end_matches("codec")) {
        None | Some("none" | "uncompressed") => None,
        Some("gzip") => Some(Codec::Gzip),
        Some("bzip2") => Some(Codec::Bzip2),
        Some("zstd" | "zstandard") => Some(Codec::Zstd),
        Some("snappy") => Some(Codec::Snappy),
        Some("deflate" | "default") => Some(Codec::Deflate),
        Some(other) => return Err(unknown(other)),
    };
    Ok((Encoding::Declared { has_header: layout.def.format.skip > Some(0), layout }, codec))
}

/// An error is the name of one that is not known.
fn compression(name: &str, zlib: Compression) -> Result<Compression, &str> {
    Ok(match name {
        "none" | "uncompressed" => Compression::None,
        "snappy" => Compression::Snappy,
        "gzip" | "zlib" => zlib,
        "zstd" => Compression::Zstd,
        "lz4_raw" => Compression::Lz4,
        "lz4" if zlib == Compression::Deflate => Compression::Lz4,
        other => return Err(other),
    })
}
