//! Which table is this file? The rule that `--left` and `--right` follow on every route.

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Result, bail};
use crate::side::{Side, Sides};
use crate::text::list;

/// A path as Hadoop writes it, such as `hdfs://nn:8020/a/b` or `file:/a/b`. Nothing in it is percent-encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uri<'a> {
    pub scheme: Option<&'a str>,
    pub authority: Option<&'a str>,
    pub path: &'a str,
}

impl<'a> Uri<'a> {
    pub fn parse(text: &'a str) -> Uri<'a> {
        let is_scheme = |scheme: &str| {
            !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
        };
        let Some((scheme, rest)) =
            text.split_once(':').filter(|(scheme, rest)| is_scheme(scheme) && rest.starts_with('/'))
        else {
            return Uri { scheme: None, authority: None, path: text };
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let path = if path.is_empty() { "/" } else { path };
        Uri {
            scheme: Some(scheme),
            authority: Some(authority).filter(|authority| !authority.is_empty()),
            path,
        }
    }

    pub fn components(&self) -> Vec<&'a str> {
        components(self.path)
    }

    /// Whether this is `other`, or a folder above it.
    pub fn holds(&self, other: &Uri) -> bool {
        other.components().starts_with(&self.components()) && self.may_share_file_system(other)
    }

    /// Schemes, hosts and ports are compared only where both paths have them.
    fn may_share_file_system(&self, other: &Uri) -> bool {
        let agree = |ours: Option<&str>, theirs: Option<&str>| {
            ours.zip(theirs).is_none_or(|(ours, theirs)| {
                ours.split(':').zip(theirs.split(':')).all(|(a, b)| a.eq_ignore_ascii_case(b))
            })
        };
        agree(self.scheme, other.scheme) && agree(self.authority, other.authority)
    }
}

/// A path's components, with `.` and `..` resolved.
pub fn components(path: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name),
        }
    }
    kept
}

/// One component of a path, which matches itself and, if it is a glob, whatever that matches.
pub struct Pattern {
    text: String,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    pub fn new(text: &str) -> Pattern {
        let glob =
            is_glob(text).then(|| GlobBuilder::new(text).empty_alternates(true).build().ok()).flatten();
        Pattern { text: text.into(), glob: glob.map(|glob| glob.compile_matcher()) }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

/// A path that `--left`, `--right` or `-input` gave, ready for matching.
pub struct Name {
    text: String,
    anchored: bool,
    patterns: Vec<Pattern>,
}

impl Name {
    /// `directory` is what `./` and `../` start from.
    pub fn new(text: &str, directory: &str) -> Name {
        let text = if is_explicitly_relative(text) { format!("{directory}/{text}") } else { text.to_owned() };
        let uri = Uri::parse(&text);
        let patterns = uri.components().into_iter().map(Pattern::new).collect();
        Name { anchored: uri.path.starts_with('/'), patterns, text }
    }

    /// How many of the file's components lead to the file or folder that this name matches. A relative name
    /// matches no folder above the first `input_depth` components.
    pub fn depth_in(&self, file: &Uri, input_depth: usize) -> Option<usize> {
        let (components, length) = (file.components(), self.patterns.len());
        let ends_at = |depth: usize| {
            self.patterns
                .iter()
                .zip(&components[depth - length..])
                .all(|(pattern, name)| pattern.matches(name))
        };
        let mut depths = if self.anchored {
            length..=length.min(components.len())
        } else {
            length.max(input_depth)..=components.len()
        };
        depths.find(|&depth| ends_at(depth)).filter(|_| Uri::parse(&self.text).may_share_file_system(file))
    }

    fn is_same_path(&self, other: &Name) -> bool {
        let (ours, theirs) = (Uri::parse(&self.text), Uri::parse(&other.text));
        self.anchored == other.anchored
            && ours.components() == theirs.components()
            && ours.may_share_file_system(&theirs)
    }
}

pub fn is_explicitly_relative(path: &str) -> bool {
    matches!(path.split('/').next(), Some("." | ".."))
}

/// Where a file belongs.
#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    /// Both sides, in a self-join.
    pub sides: Vec<Side>,
    /// How many of its components name the table. Partition folders come after them.
    pub depth: usize,
    /// The names that matched it, by side and position.
    pub names: Vec<(Side, usize)>,
}

/// The names of both tables.
pub struct Names {
    names: Sides<Vec<Name>>,
    /// The side that gets the files which no name matches.
    pub rest: Option<Side>,
}

impl Names {
    pub fn new(paths: Sides<&[String]>, directory: &str) -> Names {
        Names {
            names: Sides::new(|side| paths[side].iter().map(|path| Name::new(path, directory)).collect()),
            rest: Side::BOTH.into_iter().find(|&side| paths[side].is_empty()),
        }
    }

    pub fn is_self_join(&self) -> bool {
        let covers = |ours: &[Name], theirs: &[Name]| {
            ours.iter().all(|name| theirs.iter().any(|other| name.is_same_path(other)))
        };
        !self.names.left.is_empty()
            && covers(&self.names.left, &self.names.right)
            && covers(&self.names.right, &self.names.left)
    }

    /// The table of a file that came from an input of `input_depth` components, if that is known.
    /// At least one side must be named.
    pub fn classify(&self, file: &str, input_depth: Option<usize>) -> Result<Membership> {
        let uri = Uri::parse(file);
        let mut found =
            Membership { sides: Vec::new(), depth: input_depth.unwrap_or(usize::MAX), names: Vec::new() };
        for side in Side::BOTH {
            for (index, name) in self.names[side].iter().enumerate() {
                if let Some(depth) = name.depth_in(&uri, input_depth.unwrap_or(0)) {
                    found.depth = depth;
                    found.names.push((side, index));
                    found.sides.push(side);
                }
            }
        }
        found.sides.dedup();
        if found.sides.is_empty() {
            found.sides.extend(self.rest);
        }
        let names = |side: Side| list(self.names[side].iter().map(|name| &name.text));
        match found.sides.len() {
            0 => bail!(
                Usage,
                "{file} is in neither --left {} nor --right {}",
                names(Side::Left),
                names(Side::Right)
            ),
            2 if !self.is_self_join() => Err(overlap(file)),
            _ => Ok(found),
        }
    }
}

pub fn overlap(file: &str) -> crate::error::Error {
    crate::error::error!(
        Usage,
        "{file} is in both tables; --left and --right must be apart or, for a self-join, the same"
    )
}
