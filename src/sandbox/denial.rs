use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denial {
    Network,
    HostPort(u16),
    ReadPath(PathBuf),
    WritePath(PathBuf),
    Variable(String),
    SecretFile(PathBuf),
    /// A write to `.git` or to the project's settings, which no grant allows.
    Protected(PathBuf),
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => f.write_str("the network is off"),
            Self::HostPort(port) => write!(f, "port {port} of the host is out of reach"),
            Self::ReadPath(path) => write!(f, "{} is hidden", path.display()),
            Self::WritePath(path) | Self::Protected(path) => {
                write!(f, "{} is read-only", path.display())
            }
            Self::Variable(name) => write!(f, "the variable {name} is withheld"),
            Self::SecretFile(path) => write!(f, "the secret file {} is unreadable", path.display()),
        }
    }
}
