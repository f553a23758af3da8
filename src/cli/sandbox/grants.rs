//! `snapcontext sandbox grant`, `revoke` and `grants`

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use crate::cli::common::Common;
use crate::cli::reports::SandboxReport;
use crate::config::{Layer, Project};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Secrets;
use crate::sandbox::{Grant, Grants};

#[derive(clap::Subcommand)]
pub enum Subject {
    /// The network, and with it the host's own ports
    Network,
    /// One port of the host's loopback, such as a database's
    Port { port: NonZeroU16 },
    /// A file or folder outside the project
    Path {
        path: PathBuf,
        /// Also for writing
        #[arg(long)]
        write: bool,
    },
    /// An environment variable
    Variable { name: String },
    /// A secret file, for commands but not for the model's own tools
    Secret { path: PathBuf },
}

impl Subject {
    fn into_grant(self) -> Grant {
        let real = |path: PathBuf| {
            path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
        };
        match self {
            Self::Network => Grant::Network,
            Self::Port { port } => Grant::Port(port.get()),
            Self::Path { path, write: false } => Grant::Read(real(path)),
            Self::Path { path, write: true } => Grant::Write(real(path)),
            Self::Variable { name } => Grant::Variable(name),
            Self::Secret { path } => Grant::Secret(real(path)),
        }
    }
}

fn open(common: &Common) -> Result<(Grants, Project), Problem> {
    let project = common.project(Layer::default())?;
    Ok((Grants::of(&project.home, &project.root), project))
}

pub fn grant(subject: Subject, common: &Common) -> anyhow::Result<Exit> {
    let ((grants, project), grant) = (open(common)?, subject.into_grant());
    check(&grant, &project)?;
    grants.add(&grant)?;
    common.show(&SandboxReport::Granted(&grant), &format!("This project's commands may {grant}."));
    Ok(Exit::Done)
}

fn check(grant: &Grant, project: &Project) -> Result<(), Problem> {
    let refuse = |path: &Path, fault: &str, hint: &str| {
        Err(Problem::usage(format!("{} {fault}", path.display())).hint(hint))
    };
    match grant {
        Grant::Variable(name) if name.is_empty() || name.contains(['=', ' ']) => {
            Err(Problem::usage(format!("`{name}` is not a variable's name"))
                .hint("give the name alone; its value is read at each run"))
        }
        Grant::Read(path) | Grant::Write(path) | Grant::Secret(path) if !path.exists() => {
            refuse(path, "does not exist", "create it first")
        }
        Grant::Read(path) | Grant::Write(path) if path.starts_with(&project.root) => refuse(
            path,
            "is in the project already",
            "for a secret file, use `sandbox grant secret`",
        ),
        Grant::Secret(path) if path.is_dir() => {
            refuse(path, "is a folder", "name each file, or use `sandbox grant path`")
        }
        Grant::Secret(path)
            if path.starts_with(&project.root) && !Secrets::of(project)?.is_secret(path) =>
        {
            refuse(path, "is not a secret file", "commands can read it already")
        }
        _ if grant.is_too_broad() => {
            Err(Problem::usage(format!("to {grant} would undo the sandbox"))
                .hint("name a narrower folder"))
        }
        _ => Ok(()),
    }
}

pub fn revoke(subject: Subject, common: &Common) -> anyhow::Result<Exit> {
    let (grants, mut grant) = (open(common)?.0, subject.into_grant());
    if let Grant::Read(path) = &grant
        && !grants.load()?.contains(&grant)
    {
        grant = Grant::Write(path.clone());
    }
    if !grants.remove(&grant)? {
        let problem = Problem::failed("this project has no such grant");
        return Err(problem.hint("`snapcontext sandbox grants` lists them").into());
    }
    common.show(
        &SandboxReport::Revoked(&grant),
        &format!("This project's commands may no longer {grant}."),
    );
    Ok(Exit::Done)
}

pub fn list(common: &Common) -> anyhow::Result<Exit> {
    let grants = open(common)?.0.load()?;
    let lines: Vec<String> = grants.iter().map(Grant::arguments).collect();
    let text =
        if lines.is_empty() { "This project has no grants.".into() } else { lines.join("\n") };
    common.show(&SandboxReport::Grants(&grants), &text);
    Ok(Exit::Done)
}
