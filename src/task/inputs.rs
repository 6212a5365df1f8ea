//! What a mapper reads, and which table each input belongs to.

use super::{Briefing, Environment, Root, report, setup};
use crate::error::{Context, Kind, Result, bail, error};
use crate::input::{Extent, Origin, Part, partitions_in};
use crate::machine;
use crate::rows::{LineBreaks, Reader};
use crate::shuffle::control::Split;
use crate::side::{Side, Sides};
use crate::spec::names::{Membership, Name, Names, Uri};
use crate::storage::{current_directory, list_table, local};

pub struct Input {
    pub part: Part<'static>,
    pub split: Split,
    /// The file's absolute path, if it has one.
    pub uri: Option<String>,
    /// The position of the input that holds the file, and the number of components in that input's path.
    holder: Option<(usize, usize)>,
}

/// A mapper's inputs, before their tables are known.
pub struct Inputs {
    pub inputs: Vec<Input>,
    /// The paths that the job's `-input`, or the mapper's arguments, gave.
    pub given: Vec<String>,
}

impl Inputs {
    /// The files in `arguments`, or else standard input.
    pub fn find(job: &Environment, arguments: &[String]) -> Result<Inputs> {
        if arguments.is_empty() || arguments == ["-"] {
            setup::check_input(job)?;
            let stdin = machine::unbuffered(std::io::stdin()).context(Kind::Input, "standard input")?;
            return Ok(Inputs::of_split(job, Box::new(stdin)));
        }
        if job.is_hadoop() {
            bail!(Setup, "every mapper would read {}; under Hadoop, give inputs with -input", arguments[0]);
        }
        let mut inputs = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            for file in list_table(&local(Uri::parse(argument).path))? {
                let uri = file.location.uri();
                let holder = Some((index, Uri::parse(&uri).components().len() - file.nesting));
                let split = Split { file: Some(file.location.identity()), start: 0, length: None };
                inputs.push(Input { part: file.part(LineBreaks::Forbidden), split, uri: Some(uri), holder });
            }
        }
        Ok(Inputs {
            inputs,
            given: arguments.iter().map(|argument| local(Uri::parse(argument).path).uri()).collect(),
        })
    }

    /// The one split that the environment describes, with its lines in `reader`.
    pub fn of_split(job: &Environment, reader: Reader) -> Inputs {
        let number = |name: &str| {
            job.number(&format!("mapreduce.map.input.{name}")).or(job.number(&format!("map.input.{name}")))
        };
        let (start, length) = (number("start").unwrap_or(0), number("length"));
        if job.is_hadoop() {
            report::counter(report::INPUT_BYTES, length.unwrap_or(0));
        }
        let extent = match (start, length) {
            (0, None) => Extent::Whole,
            (0, Some(length))
                if Some(length) < job.number("mapreduce.input.fileinputformat.split.minsize") =>
            {
                Extent::Whole
            }
            (0, Some(_)) => Extent::FirstSplit,
            _ => Extent::LaterSplit(start),
        };
        let file = job.input_file();
        let origin = Origin {
            file: file.unwrap_or("standard input").into(),
            extent,
            partitions: Vec::new(),
            line_breaks: LineBreaks::Forbidden,
        };
        let uri = file
            .map(|file| if Uri::parse(file).path.starts_with('/') { file.into() } else { local(file).uri() });
        let given = job.inputs();
        let holder = uri.as_deref().map(Uri::parse).and_then(|uri| {
            let depth =
                |(index, input): (usize, &String)| Some((index, Name::new(input, "").depth_in(&uri, 0)?));
            given.iter().enumerate().filter_map(depth).max_by_key(|&(_, depth)| depth)
        });
        let split = Split { file: uri.clone(), start, length };
        Inputs {
            inputs: vec![Input { part: Part { origin, open: Box::new(|| Ok(reader)) }, split, uri, holder }],
            given,
        }
    }

    /// Says which table each input belongs to, and gives it that table's partitions. `side` says it outright.
    pub fn classify(self, briefing: &mut Briefing, side: Option<Side>) -> Result<Vec<(Input, Membership)>> {
        let paths = Sides::new(|side| &briefing.spec.tables[side].paths[..]);
        let is_named = !paths.left.is_empty() || !paths.right.is_empty();
        let directory = current_directory();
        let names = match &self.given[..] {
            _ if is_named => Some(Names::new(paths, &directory)),
            [left, right] => Some(Names::new(
                Sides { left: std::slice::from_ref(left), right: std::slice::from_ref(right) },
                &directory,
            )),
            _ => None,
        };
        let membership = |input: &Input| {
            let uri = input.uri.as_deref();
            match (&briefing.roots, &names, uri, side) {
                (Some(roots), _, Some(uri), _) => planned_membership(roots, uri),
                (.., Some(side)) => Ok(input.stated_membership(side, paths[side], &directory)),
                (_, Some(names), Some(uri), _) => names.classify(uri, input.holder_depth()),
                (_, _, None, _) => bail!(
                    Usage,
                    "nothing says which table standard input is; use --side, set map_input_file, or give files as arguments"
                ),
                (_, None, Some(uri), _) => bail!(
                    Usage,
                    "nothing says which table {uri} is; use --left or --right, or give exactly two inputs"
                ),
            }
        };
        let mut classified = Vec::new();
        for mut input in self.inputs {
            let membership = membership(&input)?;
            let components = input.uri.as_deref().map(|uri| Uri::parse(uri).components()).unwrap_or_default();
            input.part.origin.partitions = partitions_in(
                components.get(membership.depth..components.len().saturating_sub(1)).unwrap_or(&[]),
            );
            classified.push((input, membership));
        }
        if classified.iter().any(|(_, membership)| membership.sides.len() == 2) {
            briefing.spec.make_self_join()?;
            // Two equal arguments name the table twice, and it is read once.
            if !is_named {
                classified.retain(|(input, _)| {
                    input.holder.is_none_or(|(index, _)| index == 0 || input.split.length.is_some())
                });
            }
        }
        Ok(classified)
    }
}

impl Input {
    /// The number of components in the path of the input that holds the file.
    pub fn holder_depth(&self) -> Option<usize> {
        self.holder.map(|(_, depth)| depth)
    }

    fn stated_membership(&self, side: Side, paths: &[String], directory: &str) -> Membership {
        let named_depth = |path: &String| {
            Name::new(path, directory)
                .depth_in(&Uri::parse(self.uri.as_deref()?), self.holder_depth().unwrap_or(0))
        };
        let depth = paths.iter().find_map(named_depth).or(self.holder_depth()).unwrap_or(usize::MAX);
        Membership { sides: vec![side], depth, names: (0..paths.len()).map(|index| (side, index)).collect() }
    }
}

fn planned_membership(roots: &[Root], file: &str) -> Result<Membership> {
    let file_uri = Uri::parse(file);
    let root = roots
        .iter()
        .find(|root| Uri::parse(&root.uri).holds(&file_uri))
        .ok_or_else(|| error!(Input, "{file} is in neither table of the plan"))?;
    Ok(Membership {
        sides: root.sides.clone(),
        depth: Uri::parse(&root.uri).components().len() - root.nesting,
        names: Vec::new(),
    })
}
