//! `omega completions`: a script with which a shell completes commands and flags.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Arguments;
use crate::output::print;

/// Print the script with which a shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(omega completions bash)
  omega completions zsh > ~/.zfunc/_omega
  omega completions fish > ~/.config/fish/completions/omega.fish")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "omega", &mut script);
        print(String::from_utf8_lossy(&script))
    }
}
