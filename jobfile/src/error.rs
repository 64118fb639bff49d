//! What can be wrong with a job file, and where.

use std::{fmt, io, sync::Arc};

use omega_proto::v1;

use crate::{
    limits::{MAX_ALIAS_MIB, MAX_DEPTH, MAX_FILE_MIB, MAX_VALUE_MIB},
    parse::ParseError,
};

/// Why the input could not be read. Its message says what was wrong, where, and what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{file} is larger than {MAX_FILE_MIB} MiB; split it into several files")]
    TooLarge { file: String },
    #[error(
        "{folder} has no .yaml, .yml or .json file; name a job file, or a folder that holds some"
    )]
    NoFiles { folder: String },
    #[error("{file} declares nothing; start a job with `job: NAME`")]
    NoDocuments { file: String },
    /// Something at one place in a file is wrong.
    #[error("{location}: {problem}")]
    Invalid { location: Location, problem: Box<Problem> },
    /// The cell's rules refuse the input as a whole.
    #[error(transparent)]
    Refused(v1::Error),
}

/// A place in a file. It prints as `jobs.yaml:4:13: resources.cpu`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the user named it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1, in characters.
    pub column: usize,
    /// The path of keys within the document, in the file's own spelling. It may be empty.
    pub key: String,
}

impl Location {
    pub(crate) fn error(self, problem: impl Into<Problem>) -> Error {
        Error::Invalid { location: self, problem: Box::new(problem.into()) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)?;
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        Ok(())
    }
}

/// What is wrong at a [`Location`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Problem {
    #[error(
        "this is not text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8"
    )]
    Encoding,
    #[error("not valid YAML or JSON: {cause}; {advice}")]
    Syntax { cause: String, advice: &'static str },
    #[error("YAML reads this as a tag, which has no meaning here; put the value in quotes")]
    Tag,
    #[error("lists and maps nest more than {MAX_DEPTH} deep; flatten them")]
    TooDeep,
    #[error("aliases expand to more than {MAX_ALIAS_MIB} MiB; use fewer, or split the file")]
    TooManyAliases,
    #[error("this alias is inside the value that it names; move it out")]
    RecursiveAlias,
    #[error("a key cannot be a list or a map; put a value that starts with `{{` or `[` in quotes")]
    ComplexKey,
    #[error(
        "this key is already on line {first_line}; remove one, or put `---` between two documents"
    )]
    DuplicateKey { first_line: usize },

    #[error(
        "this document does not say what it is; add `job: NAME`, `alias: NAME`, `config: NAME`, `secret: NAME` or `quota: NAMESPACE`"
    )]
    NoKind,
    #[error(
        "a document declares one thing, and this one is a {0}; put `---` between two documents"
    )]
    SecondKind(String),
    #[error(
        "at the top of a document this key declares a {0}; to give one to a job, write `env_from: {{{0}: NAME}}` or `files: {{PATH: {{{0}: NAME}}}}`"
    )]
    ImportAtTop(String),
    #[error("{what} cannot be used in a file that is sent as text; {advice}")]
    Unavailable { what: &'static str, advice: &'static str },
    #[error("unknown key; did you mean `{nearest}`?")]
    MisspeltKey { nearest: &'static str },
    #[error("unknown kind; did you mean `{nearest}`?")]
    MisspeltKind { nearest: &'static str },
    #[error("{name} is in namespace {declared}, not {given}; leave out one of the two")]
    OtherNamespace { name: String, declared: String, given: String },
    #[error("unknown key; use one of {}, or start it with `x-` to have it ignored", known.join(", "))]
    UnknownKey { known: Vec<&'static str> },
    #[error("this key goes one level down; write `resources: {{{0}: ...}}`")]
    ResourceAtTop(String),
    #[error("the key `{0}` is missing; add it")]
    MissingKey(&'static str),
    #[error("one of the keys {} is missing; add it", .0.join(", "))]
    NoneOf(Vec<&'static str>),
    #[error("this key cannot be given with `{0}`; remove one")]
    Excludes(&'static str),
    #[error("this key is not for a check by `{0}`; remove it")]
    NotForCheck(&'static str),
    #[error(
        "this key is only for {applies_to} jobs, and this is a {job_type} job; remove it or set `type`"
    )]
    NotForType { applies_to: String, job_type: &'static str },
    #[error(
        "this key is only for a job with a schedule; remove it, or add `schedule: '0 3 * * *'`"
    )]
    NoSchedule,

    #[error("this key is only for a step of `init`, to have it run on beside the later ones")]
    NotInit,
    #[error("this key is only for containers; remove it, or give the job an `image`")]
    NoImage,

    #[error("expected {expected}, but found {found}")]
    Shape { expected: &'static str, found: &'static str },
    #[error(
        "there is no value; give one or remove this, and put text that is empty, `null` or `~` in quotes"
    )]
    NoValue,
    #[error("the value is empty; give one or remove this")]
    Empty,
    #[error("0 is too small; give at least 1, or remove this key for the default")]
    Zero,
    #[error("`{text}` is not allowed here; use one of {}", choices.join(", "))]
    Choice { text: String, choices: Vec<&'static str> },
    #[error(transparent)]
    Value(#[from] ParseError),
    #[error("a port needs a name; write `ports: {{http: {0}}}`")]
    UnnamedPort(String),
    #[error("`{0}` does not start with `/`; write a check as `{{http: /healthz, port: NAME}}`")]
    NotAPath(String),
    #[error("this names the port `{named}`, and `port` names `{given}`; remove one")]
    TwoPorts { named: String, given: String },
    #[error(
        "a list could be one command or several; name each, as in `{0}: {{first: COMMAND, second: COMMAND}}`"
    )]
    UnnamedProcesses(String),
    #[error("cannot read this file: {0}; a relative path starts from the job file's folder")]
    UnreadableValue(io::Error),
    #[error(
        "this file is larger than {MAX_VALUE_MIB} MiB; let the task fetch it, in an `init` step"
    )]
    LargeValue,
    #[error("this cannot be a URL; use a path, or for `input` and `output` also `s3://bucket/key`")]
    Url,
    #[error("`~` is not expanded in paths; write the path in full")]
    HomePath,
    #[error("the name of the file's folder is not UTF-8; rename the folder or use absolute paths")]
    FolderName,

    #[error("this is not base64; encode it, or give it as plain text")]
    Base64,
    #[error("the pod has no volume named `{0}`; declare it, or correct the name")]
    NoVolume(String),
    #[error("`{given}` has no kind {kind}; write `apiVersion: {present}`")]
    WrongApiVersion { given: String, kind: &'static str, present: &'static str },
    #[error("the labels of the pod template do not meet `{0}`; make the two agree")]
    SelectsOtherPods(String),
    #[error("`{request}` is more than the limit of `{limit}`; lower it, or raise the limit")]
    RequestAboveLimit { request: String, limit: String },
    #[error("with the variables that it names, this is longer than a variable can be")]
    LongVariable,

    /// The cell's rules refuse the value.
    #[error("{}", .0.message)]
    Refused(v1::Error),
}
