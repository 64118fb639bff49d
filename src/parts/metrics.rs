//! Serves the metrics of a part that has no port of its own.

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result};

use crate::{output::warn, values};

#[derive(clap::Args)]
pub(crate) struct Metrics {
    /// Serve Prometheus metrics here, at /metrics, to anyone who can reach it
    #[arg(long = "metrics", value_name = "HOST:PORT", value_parser = values::socket_address)]
    metrics_at: Option<SocketAddr>,
}

impl Metrics {
    pub(crate) fn serve(&self) -> Result<()> {
        let Some(address) = self.metrics_at else { return Ok(()) };
        let listener = TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}; give another to --metrics"))?;
        tokio::spawn(async {
            if let Err(error) = omega_web::serve_metrics(listener).await {
                warn(format_args!("metrics are no longer served: {error}"));
            }
        });
        Ok(())
    }
}
