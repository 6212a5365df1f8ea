//! What a mapper reads, and which table each input belongs to.

use super::{Environment, Root, TaskPlan, report, setup};
use crate::error::{Result, bail, error};
use crate::files::{current_directory, list_table, local, refuse_redirected_input, stdin};
use crate::input::{Extent, Origin, Part, partitions_in};
use crate::rows::{LineBreaks, Reader};
use crate::shuffle::control::Split;
use crate::side::{Side, Sides};
use crate::spec::names::{Membership, Name, Names, Uri};

pub struct Input {
    pub part: Part<'static>,
    pub split: Split,
    /// The file's absolute path, if it has one.
    pub uri: Option<String>,
    /// For each of the job's inputs that holds the file, the number of components in its path.
    pub holders: Vec<usize>,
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
            return Ok(Inputs::of_split(job, stdin()?));
        }
        if job.is_hadoop() {
            bail!(Setup, "every mapper would read {}; under Hadoop, give inputs with -input", arguments[0]);
        }
        let mut inputs = Vec::new();
        for argument in arguments {
            let files = list_table(&local(Uri::parse(argument).path))?;
            refuse_redirected_input(&files)?;
            for file in files {
                let uri = file.location.uri();
                let holders = vec![Uri::parse(&uri).components().len() - file.nesting];
                let split = Split { file: Some(file.location.identity()), start: 0, length: None };
                inputs.push(Input { part: file.part(LineBreaks::Forbidden), split, uri: Some(uri), holders });
            }
        }
        Ok(Inputs {
            inputs,
            given: arguments.iter().map(|argument| local(Uri::parse(argument).path).uri()).collect(),
        })
    }

    /// Like `find`, for arguments that name both tables. Two equal ones are a self-join, whose table is read once.
    pub fn find_tables(job: &Environment, arguments: &[String]) -> Result<Inputs> {
        match arguments {
            [left, right] if left == right => Inputs::find(job, &arguments[..1])
                .map(|once| Inputs { given: [&once.given[..]; 2].concat(), ..once }),
            _ => Inputs::find(job, arguments),
        }
    }

    /// The one split that the environment describes, with its lines in `reader`.
    fn of_split(job: &Environment, reader: Reader) -> Inputs {
        let number = |name: &str| {
            job.number(&format!("mapreduce.map.input.{name}")).or(job.number(&format!("map.input.{name}")))
        };
        let (start, length) = (number("start").unwrap_or(0), number("length"));
        if job.is_hadoop() {
            report::counter(report::INPUT_BYTES, length.unwrap_or(0));
        }
        let least_split = job.number("mapreduce.input.fileinputformat.split.minsize").unwrap_or(0);
        let extent = match (start, length) {
            (0, None) => Extent::Whole,
            (0, Some(length)) if length < least_split => Extent::Whole,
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
        let depth = |input: &String| Name::new(input, "").depth_in(&Uri::parse(uri.as_deref()?), 0);
        let holders = given.iter().filter_map(depth).collect();
        let split = Split { file: uri.clone(), start, length };
        Inputs {
            inputs: vec![Input { part: Part { origin, open: Box::new(|| Ok(reader)) }, split, uri, holders }],
            given,
        }
    }

    /// Says which table each input belongs to, and gives it that table's partitions. `side` says it outright.
    pub fn classify(self, task_plan: &TaskPlan, side: Option<Side>) -> Result<Vec<(Input, Membership)>> {
        let paths = Sides::new(|side| &task_plan.spec.tables[side].paths[..]);
        let directory = current_directory();
        let names = match (paths.left, paths.right, &self.given[..]) {
            ([], [], [_, _]) => Some(Sides { left: &self.given[..1], right: &self.given[1..] }),
            ([], [], _) => None,
            _ => Some(paths),
        };
        let names = names.map(|names| Names::new(names, &directory));
        let membership = |input: &Input| {
            if let Some(side) = side.filter(|_| task_plan.roots.is_none()) {
                return Ok(input.stated_membership(side, paths[side], &directory));
            }
            let uri = input.uri.as_deref().ok_or_else(|| error!(Usage, "{UNNAMED}"))?;
            match (&task_plan.roots, &names) {
                (Some(roots), _) => planned_membership(roots, uri),
                (None, Some(names)) => names.classify(uri, input.holder_depth()),
                (None, None) => {
                    bail!(Usage, "which table is {uri}? Use --left or --right, or give exactly two inputs")
                }
            }
        };
        let classify = |mut input: Input| {
            let membership = membership(&input)?;
            input.find_partitions(membership.depth);
            Ok((input, membership))
        };
        self.inputs.into_iter().map(classify).collect()
    }
}

const UNNAMED: &str =
    "which table is standard input? Use --side, set map_input_file, or give files as arguments";

impl Input {
    /// The number of components in the path of the input that holds the file.
    pub fn holder_depth(&self) -> Option<usize> {
        self.holders.iter().copied().max()
    }

    /// How many of the file's components the first of `paths` that matches it takes in.
    pub fn depth_of(&self, paths: &[String], directory: &str) -> Option<usize> {
        let (uri, input_depth) = (Uri::parse(self.uri.as_deref()?), self.holder_depth().unwrap_or(0));
        paths.iter().find_map(|path| Name::new(path, directory).depth_in(&uri, input_depth))
    }

    fn find_partitions(&mut self, depth: usize) {
        let components = Uri::parse(self.uri.as_deref().unwrap_or("")).components();
        self.part.origin.partitions = partitions_in(&components, depth);
    }

    fn stated_membership(&self, side: Side, paths: &[String], directory: &str) -> Membership {
        let depth = self.depth_of(paths, directory).or(self.holder_depth()).unwrap_or(usize::MAX);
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
