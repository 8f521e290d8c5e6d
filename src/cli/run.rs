//! `singletonjob run`, and what `backfill` shares with it.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use kube::{ResourceExt, api::PostParams};

use super::{
    BAD_NEWS,
    cluster::Cluster,
    logs::Follower,
    screen::{self, Format},
};
use crate::{
    api::{Phase, RunRequest, RunRequestSpec, RunRequestStatus, names},
    plan::requested_times,
};

pub const POLL: Duration = Duration::from_millis(250);
/// An operator accepts a request in milliseconds.
const ACCEPTED_WITHIN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Target {
    pub name: String,
    /// A value for a parameter that the job declares
    #[arg(short, long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Follow the run's logs, and exit with 3 unless it succeeds
    #[arg(short, long, conflicts_with = "output")]
    wait: bool,
    #[arg(short, long, ignore_case = true)]
    output: Option<Format>,
}

fn parameter(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE".into())
}

impl Target {
    pub fn spec(&self) -> RunRequestSpec {
        RunRequestSpec {
            singleton_job: self.name.clone(),
            parameters: self.parameters.iter().cloned().collect(),
            ..Default::default()
        }
    }
}

pub async fn run(args: Args, cluster: Cluster) -> anyhow::Result<ExitCode> {
    let spec = args.target.spec();
    match cluster.entry(&spec.singleton_job).await {
        Ok(entry) => drop(requested_times(&entry.definition, &spec, Timestamp::now()).map_err(|cause| anyhow!(cause))?),
        // The right to trigger need not come with the right to read. The operator checks the request too.
        Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.is_forbidden()) => {}
        Err(error) => return Err(error),
    }
    let request = submit(&cluster, spec).await?;
    if !args.wait {
        return announce(&request, args.output);
    }
    screen::note(&created(&request));
    let (mut follower, mut progress) = (Follower::new(&cluster, true), Progress::new(&request));
    loop {
        let status = progress.read(&cluster, screen::note).await?;
        match &status.job {
            Some(job) => follower.print(job, status.phase.is_final()).await?,
            None => tokio::time::sleep(POLL).await,
        }
        if status.phase.is_final() {
            return Ok(conclude(&status));
        }
    }
}

pub async fn submit(cluster: &Cluster, spec: RunRequestSpec) -> anyhow::Result<RunRequest> {
    let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(6).collect();
    let request = RunRequest::new(&format!("{}-{suffix}", names::label_value(&spec.singleton_job)), spec);
    Ok(cluster.api().create(&PostParams::default(), &request).await?)
}

pub fn created(request: &RunRequest) -> String {
    format!("runrequest.singletonjob.dev/{} created", request.name_any())
}

pub fn announce(request: &RunRequest, output: Option<Format>) -> anyhow::Result<ExitCode> {
    match output {
        Some(format) => screen::print_as(request, format)?,
        None => screen::print(&(created(request) + "\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn conclude(status: &RunRequestStatus) -> ExitCode {
    screen::note(
        &status.message.as_ref().map_or(status.phase.to_string(), |message| format!("{}: {message}", status.phase)),
    );
    if status.phase == Phase::Succeeded { ExitCode::SUCCESS } else { BAD_NEWS.into() }
}

/// Reads a request's status, and says once what it is waiting for.
pub struct Progress {
    name: String,
    since: std::time::Instant,
    said: Option<String>,
}

impl Progress {
    pub fn new(request: &RunRequest) -> Self {
        Self { name: request.name_any(), since: std::time::Instant::now(), said: None }
    }

    pub async fn read(&mut self, cluster: &Cluster, say: impl Fn(&str)) -> anyhow::Result<RunRequestStatus> {
        let request = cluster.api::<RunRequest>().get(&self.name).await;
        let status = request
            .with_context(|| format!("lost sight of RunRequest {}, which may still be running", self.name))?
            .status;
        let message = match &status {
            None if self.since.elapsed() > ACCEPTED_WITHIN => {
                Some("no operator has picked up the request yet; is one running?".into())
            }
            None => None,
            Some(status) => status.message.clone().filter(|_| !status.phase.is_final()),
        };
        if let Some(message) = message.filter(|message| self.said.as_ref() != Some(message)) {
            say(self.said.insert(message));
        }
        Ok(status.unwrap_or_default())
    }
}
