//! From the inputs and `--left` and `--right` to each table's files.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{
    DataFile, FileType, Location, STANDARD_INPUT, Status, current_directory, identities, list_table, local,
    stdin,
};
use mrjoin_core::hold;
use mrjoin_core::input::Part;
use mrjoin_core::rows::{LineBreaks, Reader, USUAL_COMPRESSION};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_core::spec::names::{Name, Names, Uri, overlap};

use super::stream::Stream;

#[derive(Clone, Default)]
pub struct Table {
    pub files: Vec<DataFile>,
    /// For each file that can be read only once.
    streams: Vec<Option<Stream>>,
}

impl Table {
    pub fn new(files: Vec<DataFile>) -> Result<Table> {
        let open = |file: &DataFile| match file.status.file_type {
            FileType::Stream if file.location.path == STANDARD_INPUT => Ok(Some(Stream::new(stdin()?))),
            FileType::Stream => Ok(Some(Stream::new(file.location.open(0, u64::MAX)?))),
            _ => Ok(None),
        };
        Ok(Table { streams: files.iter().map(open).collect::<Result<_>>()?, files })
    }

    /// The stored bytes, or `None` if there is a stream among the files.
    pub fn size(&self) -> Option<u64> {
        self.files
            .iter()
            .map(|file| (file.status.file_type == FileType::Regular).then_some(file.status.size))
            .sum()
    }

    /// A file's stored bytes, for a look that does not use them up.
    pub fn peek(&self, index: usize) -> Result<Reader> {
        self.streams[index].as_ref().map_or_else(|| self.files[index].open(), |stream| Ok(stream.peek()))
    }

    pub fn peek_parts(&self) -> Vec<Part<'_>> {
        self.files
            .iter()
            .enumerate()
            .map(|(index, file)| file.part_from(LineBreaks::Quoted, move || self.peek(index)))
            .collect()
    }

    /// The parts for the join itself. Their stored bytes pass through `watch`.
    pub fn parts<'a>(&'a self, watch: &'a (dyn Fn(Reader) -> Reader + Sync)) -> Vec<Part<'a>> {
        let open = |index: usize| {
            self.streams[index].as_ref().map_or_else(|| self.peek(index), |stream| Ok(stream.consume()))
        };
        self.files
            .iter()
            .enumerate()
            .map(|(index, file)| file.part_from(LineBreaks::Quoted, move || open(index).map(watch)))
            .collect()
    }
}

pub struct Tables {
    pub sides: Sides<Table>,
    pub is_self_join: bool,
}

impl Tables {
    pub fn find(
        inputs: &[String],
        spec: &Spec,
        mut locate: impl FnMut(&str) -> Result<Location>,
    ) -> Result<Tables> {
        let mut list = |path: &str| match path {
            "-" => {
                let status = Status { file_type: FileType::Stream, size: 0, modified: 0 };
                Ok(vec![DataFile { location: local(STANDARD_INPUT), status, nesting: 0 }])
            }
            _ => list_table(&locate(path)?),
        };
        let paths = Sides::new(|side| &spec.tables[side].paths[..]);
        let files = match (inputs, paths.left, paths.right) {
            ([left, right], [], []) => Sides { left: list(left)?, right: list(right)? },
            (_, [], []) | ([], [], _) | ([], _, []) => {
                bail!(Usage, "a join needs two tables: give exactly two inputs, or use --left and --right")
            }
            _ => sort_inputs(inputs, paths, &mut list)?,
        };
        let names = Sides::try_new(|side| identities(&files[side]))?;
        let shared = names.left.intersection(&names.right).next();
        if let Some(file) = shared {
            if names.left != names.right {
                return Err(overlap(file));
            }
            if files.left.iter().any(|file| file.status.file_type == FileType::Stream) {
                bail!(
                    Usage,
                    "standard input or a pipe can be only one of the tables; \
                     save it to a file for a self-join"
                );
            }
        }
        Ok(Tables {
            sides: Sides { left: Table::new(files.left)?, right: Table::new(files.right)? },
            is_self_join: shared.is_some(),
        })
    }

    pub fn smaller(&self) -> Side {
        const SMALL: u64 = 1 << 20;
        let text_size = |table: &Table| {
            let of_file = |file: &DataFile| file.status.size * file.codec().map_or(1, |_| USUAL_COMPRESSION);
            table.size().map_or(u64::MAX, |_| table.files.iter().map(of_file).sum())
        };
        hold::smaller(Sides::new(|side| text_size(&self.sides[side])), SMALL)
    }

    pub fn files(&self) -> impl Iterator<Item = &DataFile> + Clone {
        self.sides.left.files.iter().chain(&self.sides.right.files)
    }
}

/// A name that matches files of the inputs picks those out. Any other is an input itself.
fn sort_inputs(
    inputs: &[String],
    paths: Sides<&[String]>,
    list: &mut impl FnMut(&str) -> Result<Vec<DataFile>>,
) -> Result<Sides<Vec<DataFile>>> {
    let directory = current_directory();
    let mut pool = Vec::new();
    for input in inputs {
        pool.extend(list(input)?.into_iter().map(|file| (file.location.uri(), file)));
    }
    let input_depth = |uri: &str, file: &DataFile| Uri::parse(uri).components().len() - file.nesting;
    let mut tables = Sides::<Vec<DataFile>>::default();
    let mut picking = Sides::<bool>::default();
    for side in Side::BOTH {
        for path in paths[side] {
            let name = Name::new(path, &directory);
            if pool
                .iter()
                .any(|(uri, file)| name.depth_in(&Uri::parse(uri), input_depth(uri, file)).is_some())
            {
                picking[side] = true;
            } else {
                tables[side].extend(list(path).map_err(|error| error.at(format_args!("--{side}")))?);
            }
        }
    }
    let names = Names::new(paths, &directory);
    for (uri, file) in pool {
        let membership = names.classify(&uri, Some(input_depth(&uri, &file)))?;
        let nesting = Uri::parse(&uri).components().len() - membership.depth;
        membership.sides.iter().for_each(|&side| tables[side].push(DataFile { nesting, ..file.clone() }));
    }
    match Side::BOTH.into_iter().find(|&side| paths[side].is_empty() && tables[side].is_empty()) {
        Some(side) if picking[side.other()] => {
            bail!(Usage, "--{} matches every input file, which leaves no {side} table", side.other())
        }
        _ => Ok(tables),
    }
}
