//! Errors, and the exit code of each class.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A class of error. Its value is the exit code, which is all that YARN shows the client of a failed task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Usage = 2,
    Input = 3,
    Data = 4,
    Setup = 5,
    Shuffle = 6,
    Memory = 7,
    Output = 8,
    Check = 9,
    Storage = 10,
    Job = 11,
    /// Standard output's reader has seen enough, which ends a program quietly. Under Hadoop, or where the
    /// result was to be checked or reported, it becomes [`Kind::Output`].
    ClosedPipe = 0,
}

impl Kind {
    pub fn from_exit_code(code: i32) -> Option<Kind> {
        use Kind::*;
        [Usage, Input, Data, Setup, Shuffle, Memory, Output, Check, Storage, Job]
            .into_iter()
            .find(|&kind| kind as i32 == code)
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Kind::Usage => "the flags are wrong, or do not fit the tables",
            Kind::Input => "an input is missing, unreadable or changed",
            Kind::Data => "a row or file is malformed; see --bad-rows, --delimiter and --output-delimiter",
            Kind::Setup => "the job's options would corrupt the result",
            Kind::Shuffle => "the shuffle is unsorted, incomplete or inconsistent",
            Kind::Memory => "the held table does not fit --memory",
            Kind::Output => "the output cannot be written or may not be replaced",
            Kind::Check => "--unique, --min-matched or --min-rows does not hold",
            Kind::Storage => "HDFS cannot be reached, or broke off",
            Kind::Job => "Hadoop could not run the job",
            Kind::ClosedPipe => "the reader of the output went away",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub remedy: Option<Remedy>,
}

/// What would mend an error of the scanner or the join. They know no flags: the front end words it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    QuotesAreText,
    OtherDelimiterOrQuotesAreText,
    /// Read the file whole, and not as Hadoop's splits.
    ReadWhole,
    LeaveTheColumnOut,
    QuotedOutput,
    HoldLess,
    MoreRoomToSpill,
    /// Say whether this word means no value.
    DeclareNull(String),
    /// The key was promised to be unique.
    AllowRepeats,
}

impl Error {
    pub fn new(kind: Kind, message: String) -> Error {
        Error { kind, message, remedy: None }
    }

    pub fn remedied_by(self, remedy: Remedy) -> Error {
        Error { remedy: Some(remedy), ..self }
    }

    /// The error with its remedy, in a front end's words, at the end of its message.
    pub fn advised(self, words: impl FnOnce(&Remedy) -> String) -> Error {
        match &self.remedy {
            Some(remedy) => Error::new(self.kind, format!("{}; {}", self.message, words(remedy))),
            None => self,
        }
    }

    /// Puts the place of the error in front of its cause.
    pub fn at(self, place: impl fmt::Display) -> Error {
        Error { message: format!("{place}: {}", self.message), ..self }
    }

    /// An [`Error`] that travelled through `Read` or `Write` keeps its class; others get `kind`.
    pub fn from_io(error: io::Error, kind: Kind) -> Error {
        error.downcast::<Error>().unwrap_or_else(|error| Error::new(kind, error.to_string()))
    }

    /// The error, for a caller to whom a closed pipe means lost rows.
    pub fn unforgiven(self) -> Error {
        Error { kind: if self.kind == Kind::ClosedPipe { Kind::Output } else { self.kind }, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub trait Context<T> {
    /// Gives an I/O error its class and place.
    fn context(self, kind: Kind, place: impl fmt::Display) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, kind: Kind, place: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::from_io(error, kind).at(place))
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __error {
    ($kind:ident / $remedy:ident, $($message:tt)+) => {
        $crate::error::error!($kind, $($message)+).remedied_by($crate::error::Remedy::$remedy)
    };
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Kind::$kind, format!($($message)+))
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __bail {
    ($($error:tt)+) => { return Err($crate::error::error!($($error)+)) };
}

pub use {__bail as bail, __error as error};
