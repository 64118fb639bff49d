//! `omega example`: the job files of `examples/`, for those who have only the binary.

use anyhow::Result;

use crate::output::print;

/// Print an example job file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega example tour | omega up --once --members 3 --nodes 4 -
  omega example service > web.yaml")]
pub(crate) struct Example {
    /// Which one
    name: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// A service, a batch array and a word count
    Tour,
    /// A web service with a check and an exposed port
    Service,
    /// A Kubernetes Deployment, and what goes with it
    Kubernetes,
}

impl Example {
    pub(super) fn run(self) -> Result<()> {
        let text = match self.name {
            Name::Tour => include_str!("../../examples/tour.yaml"),
            Name::Service => include_str!("../../examples/service.yaml"),
            Name::Kubernetes => include_str!("../../examples/kubernetes.yaml"),
        };
        // The checkout keeps what the tour writes in its build folder.
        print(text.replace("../target/tour", "tour-output").replace("examples/", "").trim_end())
    }
}
