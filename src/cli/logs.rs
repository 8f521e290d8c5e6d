//! `singletonjob logs`, and following a run's output for `run --wait`.

use std::collections::HashSet;

use anyhow::{Context, anyhow, ensure};
use futures::{
    AsyncBufReadExt, StreamExt,
    stream::{self, BoxStream, SelectAll},
};
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{
    ResourceExt,
    api::{ListParams, LogParams},
};

use super::{
    cluster::{Cluster, explain},
    run::POLL,
    screen,
};
use crate::{api::names, schedule::Moment};

#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// The run of this tick or date, in place of the latest
    #[arg(long, value_name = "TIME")]
    tick: Option<String>,
}

pub async fn run(args: Args, cluster: Cluster) -> anyhow::Result<()> {
    let entry = cluster.entry(&args.name).await?;
    let zone = entry.zone();
    let wanted =
        args.tick.map(|text| Moment::parse(&text, &zone)).transpose().map_err(|cause| anyhow!("--tick: {cause}"))?;
    let is_wanted = |job: &Job| {
        let tick = job.annotations().get(names::SCHEDULED_TIME).and_then(|tick| tick.parse().ok());
        wanted.is_none_or(|wanted| tick.is_some_and(|tick| (wanted.first..=wanted.last).contains(&tick)))
    };
    let selector = ListParams::default().labels(&format!("{}={}", names::NAME, names::label_value(&args.name)));
    let jobs = cluster.api::<Job>().list(&selector).await?.into_iter().filter(is_wanted);
    let job = jobs.max_by_key(|job| (job.creation_timestamp(), job.name_any())).map(|job| job.name_any());
    let job = job.with_context(|| {
        format!("{} has no such Job: it never ran, or the history limits have removed it", entry.key)
    })?;

    let mut follower = Follower::new(&cluster, args.follow);
    loop {
        let is_active = args.follow && cluster.entry(&args.name).await?.status.active.iter().any(|run| run.job == job);
        follower.print(&job, !is_active).await?;
        if !is_active {
            ensure!(
                !follower.followed.is_empty(),
                "Job {job} has no container that started; see `singletonjob describe {}`",
                args.name
            );
            return Ok(());
        }
    }
}

/// Oldest first.
pub async fn pods_of(cluster: &Cluster, job: &str) -> kube::Result<Vec<Pod>> {
    let selector = ListParams::default().labels(&format!("{}={job}", names::JOB_NAME));
    let mut pods = cluster.api::<Pod>().list(&selector).await?.items;
    pods.sort_by_key(|pod| pod.creation_timestamp());
    Ok(pods)
}

/// Prints the logs of each container of a Job's Pods, once, as the containers start.
pub struct Follower<'a> {
    cluster: &'a Cluster,
    follow: bool,
    /// Pod, container and restart count.
    followed: HashSet<(String, String, i32)>,
    lines: SelectAll<BoxStream<'static, String>>,
    has_complained: bool,
}

impl<'a> Follower<'a> {
    pub fn new(cluster: &'a Cluster, follow: bool) -> Self {
        Self { cluster, follow, followed: HashSet::new(), lines: SelectAll::new(), has_complained: false }
    }

    /// Prints for a moment or, with `to_the_end`, everything that is left.
    pub async fn print(&mut self, job: &str, to_the_end: bool) -> anyhow::Result<()> {
        // Logs are worth having, but the run's result does not depend on them.
        if let Err(error) = self.attach(job).await
            && !std::mem::replace(&mut self.has_complained, true)
        {
            screen::note(&format!("cannot read the logs: {}", explain(&error.into())));
        }
        let mut moment = std::pin::pin!(tokio::time::sleep(POLL));
        while !(to_the_end && self.lines.is_empty()) {
            tokio::select! {
                line = self.lines.next(), if !self.lines.is_empty() => screen::print(&line.unwrap_or_default())?,
                () = &mut moment, if !to_the_end => break,
            }
        }
        Ok(())
    }

    async fn attach(&mut self, job: &str) -> kube::Result<()> {
        let pods = pods_of(self.cluster, job).await?;
        for (pod, status) in pods.iter().filter_map(|pod| Some((pod.name_any(), pod.status.as_ref()?))) {
            let containers: Vec<_> =
                [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten().collect();
            for container in &containers {
                let has_started = container.state.as_ref().is_some_and(|state| state.waiting.is_none());
                if !has_started || !self.followed.insert((pod.clone(), container.name.clone(), container.restart_count))
                {
                    continue;
                }
                let prefix = if pods.len() > 1 || containers.len() > 1 {
                    format!("[{pod}/{}] ", container.name)
                } else {
                    String::new()
                };
                let params =
                    LogParams { container: Some(container.name.clone()), follow: self.follow, ..LogParams::default() };
                let log = Box::pin(self.cluster.api::<Pod>().log_stream(&pod, &params).await?);
                let lines = stream::unfold((log, prefix), |(mut log, prefix)| async move {
                    let mut line = Vec::new();
                    log.read_until(b'\n', &mut line).await.ok().filter(|length| *length > 0)?;
                    let line = screen::harmless(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
                    Some((format!("{prefix}{line}\n"), (log, prefix)))
                });
                self.lines.push(lines.boxed());
            }
        }
        Ok(())
    }
}
