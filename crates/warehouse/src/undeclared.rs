//! A table that only its files describe.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, FileType, Location, list_pruned, list_table};
use mrjoin_core::input::header::{self, Uses};
use mrjoin_core::input::{Part, Preview, Source, settle};
use mrjoin_core::plan::{Schema, TableDef};
use mrjoin_core::rows::LineBreaks;
use mrjoin_core::spec::{Column, Columns};
use mrjoin_core::text::Text;
use mrjoin_expr::Sample;
use mrjoin_formats::{
    Field, Layout, Piece, Reader, Sampler, StoredFile, Syntax, TextLayout, recognise, widens,
};
use mrjoin_values::parse::Grammar;
use mrjoin_values::{Dialect, Type};

use crate::table::{Listing, Table, TableColumn};

/// A column that is empty in the sample is looked for in this much more.
const SEARCHED_BYTES: u64 = 256 << 20;

/// What a statement shows of a table before it is bound.
#[derive(Default)]
pub struct Hints {
    /// The names that its alias gives its columns.
    pub alias: Vec<Text>,
    /// What the statement tests for equality, among which the value of a wanted partition is likely to be.
    pub wanted_values: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub enum Header<'a> {
    /// The first row is taken for one, only to find out which of its names a query uses.
    Supposed,
    Settled(&'a Uses),
    /// Flags have said.
    Given,
}

/// Files that have been looked at, but whose header is yet to be settled.
pub struct Undeclared {
    location: Location,
    given: Option<Vec<DataFile>>,
    /// Enough files to show the columns.
    files: Vec<DataFile>,
    /// The names and values of the partition folders on the way to those.
    folder_values: Vec<(Text, Text)>,
    def: TableDef,
    nulls: Vec<Text>,
    is_columnar: bool,
}

impl Undeclared {
    /// `given` are the files, if they were listed already.
    pub fn look_at(
        location: Location,
        given: Option<Vec<DataFile>>,
        def: TableDef,
        nulls: Vec<Text>,
        hints: &Hints,
    ) -> Result<Undeclared> {
        let mut folder_values = Vec::new();
        let mut files = given.clone().map_or_else(|| some_files(&location, hints, &mut folder_values), Ok)?;
        files.retain(|file| file.status.size > 0);
        let is_columnar = files.first().map(recognise).transpose()?.flatten().is_some();
        let mut own = Undeclared { location, given, files, folder_values, def, nulls, is_columnar };
        if !is_columnar {
            own.settle_delimiter(hints)?;
        }
        Ok(own)
    }

    fn first_source(&self, def: &TableDef) -> Result<Option<Source>> {
        let part = |file: &DataFile| {
            let Part { mut origin, open } = file.part(LineBreaks::Quoted);
            origin.partitions.clear();
            Part { origin, open }
        };
        settle::first_source(self.files.iter().map(part), def)
    }

    fn settle_delimiter(&mut self, hints: &Hints) -> Result<()> {
        let width = hints.alias.len();
        let Some(mut source) = self.first_source(&self.def)? else {
            self.def.format.columns =
                self.def.format.columns.take().or((width > 0).then_some(Columns::Count(width)));
            return Ok(());
        };
        self.def.wanted.extend((width > 1).then_some(Column::Number(width)));
        // An alias with one name says that no delimiter is to be looked for.
        let others = source.other_delimiters(&self.def)?.filter(|_| width != 1);
        let is_clear = others.as_ref().is_some_and(|others| others.is_clear());
        self.def.format =
            settle::delimiter(&self.def, &source.origin.file, Some(&source), others.as_ref(), is_clear)?;
        Ok(())
    }

    /// Whether the query has a say in it.
    pub fn has_open_header(&self) -> bool {
        !self.is_columnar && !self.def.format.header_is_stated && !self.def.format.header
    }

    pub fn table(&self, header: Header) -> Result<Table> {
        let (mut columns, layout, has_header) = match self.is_columnar {
            true => (stored_columns(&self.files)?, Layout::Columnar { by_position: false }, true),
            false => self.text_columns(header)?,
        };
        let folders = self.files.first().map(DataFile::all_partitions).unwrap_or_default();
        // As in Spark, a partition folder counts for more than a column of its name, which some files may lack.
        columns.retain(|column| {
            !self.is_columnar
                || !folders
                    .iter()
                    .any(|folder| !folder.is_outer && folder.name.resembles(column.spelling.as_bytes()))
        });
        let stored = columns.len();
        for folder in folders {
            let column = TableColumn {
                is_hidden: folder.is_outer,
                ..TableColumn::new(&String::from_utf8_lossy(&folder.name), Ok(Type::String))
            };
            if !columns.iter().any(|own| own.name == column.name) {
                columns.push(column);
            }
        }
        let mut table = Table {
            name: self.def.id.to_string(),
            columns,
            stored,
            location: self.location.clone(),
            listing: self.given.clone().map_or(Listing::Folders, Listing::Given),
            layout,
            has_header,
            definition: None,
            bad_rows: self.def.rules.bad_rows,
            looked_at: Default::default(),
        };
        table.looked_at = (
            self.files.iter().filter_map(|file| table.split_of(file.clone()).ok()).collect(),
            self.folder_values.clone(),
        );
        Ok(table)
    }

    /// With them comes whether the files name them.
    fn text_columns(&self, header: Header) -> Result<(Vec<TableColumn>, Layout, bool)> {
        let (mut def, mut found) = (self.def.clone(), None);
        if let Some(mut source) = self.first_source(&def)? {
            let has_header = match header {
                Header::Supposed if self.has_open_header() => def.format.given_names().is_none(),
                Header::Settled(uses) => {
                    let file = source.origin.file.clone();
                    header::settle(&Preview::new(&source.peek()?, source.format), &def, uses, &file)
                        .map_err(|error| error.at(&file))?
                }
                _ => def.format.has_header(&Vec::from_iter(
                    self.files[0].all_partitions().into_iter().map(|folder| folder.name),
                )),
            };
            // A plain --header, and what flags imply, are still to be checked against the row's looks.
            def.format.header_is_stated |= self.has_open_header() && !matches!(header, Header::Given);
            def.format.header |= has_header && !matches!(header, Header::Given);
            if !has_header && matches!(header, Header::Given) {
                def.format.named.clear();
                def.format.maybe_named.clear();
            }
            def.format.columns = settle::columns(&def, &mut source)?;
            found = source.read_schema(&def)?.map(|found| found.schema);
        }
        let Some(schema) = found.or_else(|| Schema::given(&def.format, def.format.format_of(""))) else {
            bail!(
                Input,
                "{} is empty, so its columns are unknown; name them, as in t(a, b), or declare it",
                def.id
            );
        };
        // Every file is held to the first one's columns.
        def.format.header = schema.header;
        def.format.columns = Some(schema.names.clone().map_or(Columns::Count(schema.width), Columns::Names));
        let empty = schema.format.null().is_empty().then(Text::default);
        let nulls =
            [Text(br"\N".into())].into_iter().chain(empty).chain(self.nulls.iter().cloned()).collect();
        let (columns, has_header) = (named_columns(&schema), schema.header);
        let layout = TextLayout {
            def,
            schema,
            syntax: Syntax::Delimited,
            nulls,
            separators: Vec::new(),
            grammar: Grammar::Exact,
            footer_lines: 0,
        };
        Ok((columns, Layout::Text(Arc::new(layout)), has_header))
    }
}

/// A name that two columns have is neither's.
fn named_columns(schema: &Schema) -> Vec<TableColumn> {
    let spelling = |index: usize| match schema.name(index).map(|name| name.trim_ascii()) {
        Some(name) if !name.is_empty() => name.to_vec(),
        _ => format!("_c{index}").into(),
    };
    let mut columns: Vec<_> = (0..schema.width)
        .map(|index| TableColumn::new(&String::from_utf8_lossy(&spelling(index)), Ok(Type::String)))
        .collect();
    let mut uses = HashMap::<String, usize>::new();
    columns.iter().for_each(|column| *uses.entry(column.name.clone()).or_default() += 1);
    for (index, column) in columns.iter_mut().enumerate().filter(|(_, column)| uses[&column.name] > 1) {
        column.name = format!("_c{index}");
    }
    columns
}

/// Enough files to show the columns, from few partitions: those that the statement names, or else the two ends.
fn some_files(
    location: &Location,
    hints: &Hints,
    folder_values: &mut Vec<(Text, Text)>,
) -> Result<Vec<DataFile>> {
    let mut prune = |entries: &mut Vec<DataFile>| {
        let own = |entry: &DataFile| {
            let is_partition =
                entry.status.file_type == FileType::Folder && entry.location.name().contains('=');
            entry
                .all_partitions()
                .into_iter()
                .rfind(|partition| is_partition && partition.is_outer == (entry.nesting == 0))
        };
        let partitions: Vec<_> = entries.iter().map(own).collect();
        folder_values.extend(
            partitions.iter().flatten().filter_map(|own| Some((own.name.clone(), own.value.clone()?))),
        );
        let is_wanted = |value: &Text| hints.wanted_values.contains(&*String::from_utf8_lossy(value));
        let named = partitions
            .iter()
            .position(|own| own.as_ref().and_then(|own| own.value.as_ref()).is_some_and(is_wanted));
        let is_chosen =
            |index: usize| named.map_or(index == 0 || index + 1 == partitions.len(), |named| named == index);
        let mut kept = partitions.iter().enumerate().map(|(index, own)| own.is_none() || is_chosen(index));
        entries.retain(|_| kept.next() == Some(true));
        Ok(())
    };
    let few = list_pruned(location, &mut prune)?;
    if few.iter().any(|file| file.status.size > 0) { Ok(few) } else { list_table(location) }
}

/// The columns of Parquet or ORC files, each in the widest type that it has. A schema that grew shows in the newest.
fn stored_columns(files: &[DataFile]) -> Result<Vec<TableColumn>> {
    const LOOKED_AT: usize = 32;
    let mut by_age = Vec::from_iter(files);
    by_age.sort_by_key(|file| file.status.modified);
    let chosen = by_age
        .iter()
        .step_by(files.len().div_ceil(LOOKED_AT))
        .chain(by_age.last().filter(|_| files.len() > LOOKED_AT));
    let opened = chosen.map(|file| StoredFile::open(file)).collect::<Result<Vec<_>>>()?;
    let has_names = opened.iter().any(|file| !file.lacks_names());
    let (mut columns, mut places) = (Vec::<TableColumn>::new(), HashMap::new());
    for stored in opened.iter().filter(|file| file.lacks_names() != has_names).flat_map(|file| &file.columns)
    {
        let place = *places.entry(stored.name.to_lowercase()).or_insert(columns.len());
        match (columns.get_mut(place), &stored.ty) {
            (Some(TableColumn { ty: Ok(known), .. }), Ok(own)) => *known = wider(known, own),
            (Some(_), _) => {}
            (None, _) => columns.push(TableColumn::new(&stored.name, stored.ty.clone())),
        }
    }
    Ok(columns)
}

/// If neither holds the other's values, it is the first, and the scan names the file that has the second.
fn wider(known: &Type, other: &Type) -> Type {
    match (known, other) {
        (Type::Array(known), Type::Array(other)) => Type::array_of(wider(known, other)),
        (Type::Map(key, known), Type::Map(_, other)) => Type::map_of(Type::clone(key), wider(known, other)),
        (Type::Struct(fields), Type::Struct(others)) => {
            let mut all = fields.to_vec();
            for other in others.iter() {
                match all.iter_mut().find(|own| own.name.eq_ignore_ascii_case(&other.name)) {
                    Some(own) => own.ty = wider(&own.ty, &other.ty),
                    None => all.push(other.clone()),
                }
            }
            Type::Struct(all.into())
        }
        _ if known.range().is_some()
            && other.range().is_some()
            && !mrjoin_expr::keeps_every_digit(known, other) =>
        {
            known.clone()
        }
        _ => if widens(known, other) { other } else { known }.clone(),
    }
}

impl Table {
    /// What the values of a column of undeclared text are like.
    pub fn sample_of(&self, column: usize) -> Sample {
        let (splits, folder_values) = &self.looked_at;
        let name = &self.columns[column].spelling;
        let field =
            Field { name: name.clone(), ty: Type::String, source: self.source_of(column, &Type::String) };
        let reading = self.reading(vec![field], &Dialect::default());
        if let Some(index) = column.checked_sub(self.stored) {
            let on_the_way = folder_values
                .iter()
                .filter(|(own, _)| own.resembles(name.as_bytes()))
                .map(|(_, value)| &value[..]);
            return Sample::of(
                on_the_way.chain(splits.iter().filter_map(|split| split.partition[index].as_deref())),
            );
        }
        let sample = Sampler { splits, window: 32 << 10 }
            .sample(&reading)
            .0
            .map(|batch| Sample::of_column(&batch.columns[0]))
            .unwrap_or_default();
        let search = || -> Result<Sample> {
            let mut sample = Sample::default();
            let reader = Reader::open(self.splits(&|all| Ok(vec![true; all.len()]), &[])?, reading.clone())?;
            let (mut cursor, mut bytes) = (reader.cursor(&|_| true), 0);
            while bytes < SEARCHED_BYTES && sample.values() < 1000 && cursor.advance()? {
                sample.add(&Sample::of_column(&cursor.column(0, None)?.into_column()));
                bytes += cursor.take_counts().bytes;
            }
            Ok(sample)
        };
        // What cannot be read is the scan's to report.
        if sample.values() > 0 { sample } else { search().unwrap_or_default() }
    }
}
