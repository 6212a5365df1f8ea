//! From a query to its rows in their place: binds it, brings it into its output's columns, and runs it.

use std::collections::BTreeSet;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::{DataFile, FileType, STANDARD_OUTPUT, Status, list_table};
use mrjoin_core::plan::TableDef;
use mrjoin_core::rows::{Codec, Delimiter, Format, LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_core::text::list;
use mrjoin_expr::{Column, Expr};
use mrjoin_formats::TextOutput;
use mrjoin_formats::output::{Compression, Encoding, Output, PartFormat};
use mrjoin_planner::{Bound, Lines, Program, Request, bind, bind_flags, rewrite, use_spans};
use mrjoin_syntax::{Position, ast};
use mrjoin_values::{Field, Type};
use mrjoin_warehouse::{Header, Hints, Listing, Settings, Table, Undeclared};

use crate::filling::Filling;
use crate::front::{Opened, OutputFormat};
use crate::runner::Runner;
use crate::session::{Depth, Session};
use crate::target::{Mode, Target};

/// A query whose columns are those that its output takes.
pub struct Shaped {
    pub program: Program,
    pub output: Output,
}

impl Shaped {
    /// `values` are the output's columns, and then those that name partitions.
    pub fn new(
        mut program: Program,
        mut values: Vec<Expr>,
        names: Vec<String>,
        encoding: Encoding,
        optimises: bool,
    ) -> Result<Shaped> {
        if names.is_empty() {
            bail!(Usage, "every column would be a partition, which leaves none for the files");
        }
        let (typer, is_columnar) = (
            program.typing.at(Position::default()),
            matches!(encoding, Encoding::Parquet(_) | Encoding::Orc(_)),
        );
        let is_sparks_csv = matches!(&encoding, Encoding::Declared { layout, .. } if layout.is_sparks_csv());
        for (index, value) in values.iter_mut().enumerate() {
            *value = match index < names.len() {
                true if is_columnar => typer.typed_for_a_file(value.clone())?,
                true if is_sparks_csv && value.ty().is_text() => {
                    typer.call("btrim", vec![value.clone(), Expr::text(" \t\r\n")])?
                }
                true if is_sparks_csv && *value.ty() == Type::Timestamp => typer
                    .call("date_format", vec![value.clone(), Expr::text("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")])?,
                true => continue,
                false => typer.cast(value.clone(), &Type::String)?,
            };
        }
        let is_partitioned = values.len() > names.len();
        let fields = names
            .into_iter()
            .zip(&values)
            .map(|(name, value)| Field { name, ty: value.ty().clone() })
            .collect();
        let mut output = Output::new(encoding, fields, &program.typing.dialect)?;
        let Program { steps, typing, .. } = &mut program;
        steps.last_mut().expect("there is a result").project(values, typing);
        rewrite(&mut program, optimises)?;
        if let (Encoding::Text { output: text, .. }, true) = (&output.encoding, optimises && !is_partitioned)
        {
            output.spans = use_spans(&mut program, text);
        }
        Ok(Shaped { program, output })
    }
}

pub fn values_of(bound: &mut Bound) -> Vec<Expr> {
    bound.program.result().columns.iter().map(Column::expr).collect()
}

/// Every table that a query names is an input as a whole, even if the plan reads none of its files. A table may
/// replace its own rows.
fn inputs_of(program: &Program, lines: &Lines, target: Option<&Target>) -> Vec<DataFile> {
    let own = target.and_then(Target::definition).map(|definition| &definition.key);
    let is_another =
        |table: &Table| own.is_none() || table.definition.as_ref().map(|definition| &definition.key) != own;
    let status = Status { file_type: FileType::Folder, size: 0, modified: 0 };
    let mut inputs = Vec::new();
    for table in program.tables.iter().filter(|table| is_another(table)) {
        match &table.listing {
            Listing::Given(files) => inputs.extend(files.iter().cloned()),
            _ if matches!(table.location.status(), Ok(None)) => {
                inputs.extend(list_table(&table.location).unwrap_or_default())
            }
            _ => inputs.push(DataFile { location: table.location.clone(), status, nesting: 0 }),
        }
    }
    let read = lines.tables.iter().filter(|line| is_another(&line.table)).flat_map(|line| line.splits.iter());
    inputs.into_iter().chain(read.map(|split| split.file.clone())).collect()
}

fn print(lines: impl IntoIterator<Item = String>) -> Result<()> {
    lines
        .into_iter()
        .try_for_each(|line| writeln!(std::io::stdout(), "{line}"))
        .context(Kind::Output, STANDARD_OUTPUT)
}

impl Session<'_> {
    fn request<'r>(&'r self, wanted_values: &'r BTreeSet<String>, writes_header: bool) -> Request<'r> {
        Request {
            catalog: &self.catalog,
            dialect: &self.dialect,
            ignore: &self.options.spec.ignore,
            wanted_values,
            writes_header,
        }
    }

    pub(crate) fn bind(&self, query: &ast::Query, wanted_values: &BTreeSet<String>) -> Result<Bound> {
        bind(query, &self.request(wanted_values, false))
    }

    /// Returns how many rows it gave, if it ran.
    pub(crate) fn select(
        &mut self,
        query: &ast::Query,
        wanted_values: &BTreeSet<String>,
        depth: Depth,
    ) -> Result<Option<u64>> {
        let writes_header = self.options.format == OutputFormat::Text
            && self.options.spec.output_header
            && self.options.folder.is_none();
        let bound = bind(query, &self.request(wanted_values, writes_header))?;
        self.give(bound, true, depth)
    }

    /// Runs the join that flags describe.
    pub fn join(&mut self, files: Sides<Vec<DataFile>>, spec: &Spec) -> Result<()> {
        self.begin_statement()?;
        let table = |side: Side| {
            let def = TableDef::of(spec, side);
            let location =
                files[side].first().map_or(mrjoin_core::files::local("/nonexistent"), DataFile::root);
            let mut own = Vec::new();
            for file in &files[side] {
                let location = self.catalog.places.rereadable(file.location.clone())?;
                own.extend(if file.status.file_type == FileType::Stream {
                    list_table(&location)?
                } else {
                    vec![file.clone()]
                });
            }
            Undeclared::look_at(location, Some(own), def, Vec::new(), &Hints::default())?
                .table(Header::Given)
                .map(Rc::new)
        };
        let spec = Spec { output_header: true, ..spec.clone() };
        let (bound, has_names) =
            bind_flags(&spec, Sides::try_new(table)?, &self.request(&BTreeSet::new(), false))?;
        self.give(bound, has_names, if self.options.is_dry { Depth::Explain } else { Depth::Run }).map(drop)
    }

    /// That of rows whose statement does not say where they go.
    pub(crate) fn encoding_of_flags(
        &self,
        tables: &[Rc<Table>],
        has_names: bool,
        width: usize,
    ) -> Result<Encoding> {
        let spec = &self.options.spec;
        let first = tables.iter().find_map(|table| table.layout.as_text());
        let format = spec
            .output_format(first.map_or(Format::new(Delimiter::TAB, None), |layout| layout.schema.format));
        let mut output =
            TextOutput::new(Writing { format, line_breaks: LineBreaks::Quoted }, spec.fill.as_deref())?;
        // A NULL alone would be a blank line, which the file's next reader skips.
        if width == 1 && self.options.has_output && spec.fill.is_none() && output.null.is_empty() {
            output.null = br"\N".into();
        }
        let output = Arc::new(output);
        let has_header = has_names
            && spec.output_header
            && !format.is_hive()
            && tables.iter().any(|table| table.has_header);
        Ok(match self.options.format {
            OutputFormat::Text => Encoding::Text { output, has_header },
            OutputFormat::Parquet => Encoding::Parquet(Compression::Snappy),
            OutputFormat::Terminal => Encoding::Terminal,
            OutputFormat::Shell => {
                let names = ["hive.cli.print.header", "spark.hadoop.hive.cli.print.header"];
                Encoding::Shell {
                    has_header: Settings::is_true(self.catalog.settings.any(&names)) == Some(true),
                }
            }
        })
    }

    /// To standard output, or where `-o` says.
    fn give(&mut self, mut bound: Bound, has_names: bool, depth: Depth) -> Result<Option<u64>> {
        let width = bound
            .columns
            .len()
            .saturating_sub(self.options.folder.as_ref().map_or(0, |(_, keys)| keys.len()));
        let (encoding, mut values) =
            (self.encoding_of_flags(&bound.program.tables, has_names, width)?, values_of(&mut bound));
        let is_qualified = self.dialect.is_hive()
            && Settings::is_true(self.catalog.settings.of_hive("hive.resultset.use.unique.column.names"))
                != Some(false);
        let name = |own: &mrjoin_planner::OutputColumn| match &own.qualifier {
            Some(table) if is_qualified => format!("{table}.{}", own.name),
            _ => own.name.clone(),
        };
        let mut names: Vec<_> = bound.columns.iter().map(name).collect();
        let Some((path, keys)) = self.options.folder.clone() else {
            return self.write_one_file(
                &Shaped::new(bound.program, values, names, encoding, self.options.optimises)?,
                depth,
            );
        };
        let mode = if self.options.overwrites { Mode::Replace } else { Mode::ReplaceOurs };
        let target = Target::folder(self.catalog.places.locate(&path)?, keys, mode)?;
        for key in &target.dynamic {
            let Some(index) = names.iter().position(|name| name.to_lowercase() == key.to_lowercase()) else {
                bail!(Usage, "--partition-by: the result has no column {key}, but {}", list(&names));
            };
            names.remove(index);
            values[index..].rotate_left(1);
        }
        let shaped = Shaped::new(bound.program, values, names, encoding, self.options.optimises)?;
        let filling = self.write_target(shaped, target, None, depth)?;
        self.commit(filling)
    }

    /// Has `write` run the result, unless the statement only asks for the plan, which then starts with `title`.
    fn run<T>(
        &mut self,
        program: &Program,
        target: Option<&Target>,
        title: String,
        depth: Depth,
        write: impl FnOnce(&mut Runner, &[DataFile], &mut Session) -> Result<T>,
    ) -> Result<Option<T>> {
        if depth == Depth::Check {
            return target
                .map_or(Ok(()), |own| {
                    own.check(&self.catalog, &inputs_of(program, &Lines::default(), target))
                })
                .map(|()| None);
        }
        let options = self.options.clone();
        let place =
            target.map(|own| if own.dynamic.is_empty() { own.folder.parent() } else { own.folder.clone() });
        let mut runner = Runner::start(program, &options, place, depth == Depth::Explain, self.front)?;
        let inputs = inputs_of(program, runner.lines(), target);
        target.map_or(Ok(()), |own| own.check(&self.catalog, &inputs))?;
        match depth {
            Depth::Analyse => runner.write(None, self.front)?,
            Depth::Explain if runner.has_stages() => {
                return write(&mut runner, &inputs, self).and(print([title])).map(|()| None);
            }
            Depth::Run => return write(&mut runner, &inputs, self).map(Some),
            _ => {}
        }
        print([title].into_iter().chain(runner.describe().into_iter().map(|line| format!("  {line}"))))
            .map(|()| None)
    }

    fn write_one_file(&mut self, Shaped { program, output }: &Shaped, depth: Depth) -> Result<Option<u64>> {
        self.run(
            program,
            None,
            format!("Give {}", list(output.fields.iter().map(|field| &field.name))),
            depth,
            |runner, inputs, session| {
                if depth == Depth::Explain {
                    return runner.write(None, session.front).map(|()| 0);
                }
                let Opened { name, place, writer } = session.front.open(inputs)?;
                let sink = output.sink(
                    &name,
                    writer,
                    session.options.memory as usize / (8 * session.options.threads),
                )?;
                runner.write(Some(&*sink), session.front).and_then(|()| sink.finish())?;
                let (account, header) = (runner.account(), output.header()?);
                session.front.judge(&account, place.as_ref().map(|place| (place, &header[..])))?;
                session.front.commit().map(|()| account.written)
            },
        )
    }

    /// Returns the files, which are yet to be committed, if it runs.
    pub(crate) fn write_target(
        &mut self,
        shaped: Shaped,
        target: Target,
        codec: Option<Codec>,
        depth: Depth,
    ) -> Result<Option<Filling>> {
        let (Shaped { program, output }, name) = (shaped, target.folder.name());
        // With a folder's own suffixes, its parts are read back as what they are.
        let is_csv = target.table.is_none() && Delimiter::of_file(name) == Some(Delimiter::COMMA);
        let format = PartFormat {
            dynamic: target.dynamic.clone(),
            most_partitions: self.catalog.settings.most_partitions(),
            suffix: if is_csv && !output.is_columnar() { ".csv" } else { output.suffix() }.into(),
            codec: self.options.codec.or(codec).or(Codec::of_file(name)).filter(|_| !output.is_columnar()),
            output,
        };
        self.written.push(target.folder.clone());
        let by = if target.dynamic.is_empty() {
            String::new()
        } else {
            format!(", in partitions by {}", list(&target.dynamic))
        };
        let title = format!("{} {target}{by}", if target.mode == Mode::Append { "Add to" } else { "Write" });
        let begun = self.run(&program, Some(&target), title, depth, |runner, inputs, session| {
            if depth == Depth::Explain {
                return runner.write_parts(&format, &target.folder, session.front).map(|_| None);
            }
            let staging = target.begin()?;
            let parts = runner.write_parts(&format, &staging.folder, session.front)?;
            Ok(parts.map(|parts| (parts, staging, inputs.to_vec())))
        })?;
        let Some((parts, staging, inputs)) = begun.flatten() else { return Ok(None) };
        Ok(Some(Filling { parts, staging, target, inputs, header: format.output.header()? }))
    }
}
