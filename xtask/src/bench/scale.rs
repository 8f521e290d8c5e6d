//! What is timed once many SingletonJobs exist, each with a Job.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use xtask::{
    process::{self, Signal, command, free_port},
    wait_for,
};

use super::{
    Args, heading, spread,
    trial::{PATIENCE, Setup, Subject, Trial, sleep_until},
};

pub async fn run(binary: &Path, args: &Args) -> anyhow::Result<()> {
    heading("Jobs | What | Milliseconds");
    for &size in args.sizes.iter().filter(|size| **size > 1) {
        let mut trial = Trial::start(Subject::Operator, Setup::plain(size), binary).await?;
        trial.schedule_burst().await?;
        trial.wait_for_creates(size).await?;
        trial.settle(3).await?;
        let row = |what: &str, times: &[f64]| println!("| {size} | {what} | {} |", spread(times));
        time_commands(&trial, binary, args.repeats, row).await?;
        time_takeovers(&mut trial, binary, args.repeats, row).await?;
    }
    Ok(())
}

fn since(began: Instant) -> f64 {
    began.elapsed().as_secs_f64() * 1e3
}

async fn time_commands(trial: &Trial, binary: &Path, repeats: u8, row: impl Fn(&str, &[f64])) -> anyhow::Result<()> {
    let manifests = |kind: &str| {
        let object = |index| {
            trial
                .object(index, json!({ "schedule": "@daily" }))
                .1
                .to_string()
                .replace(r#""singletonjob.dev/v1","kind":"SingletonJob""#, kind)
        };
        let documents = (0..trial.setup.jobs).map(|index| {
            serde_saphyr::to_string(&serde_json::from_str::<serde_json::Value>(&object(index))?)
                .map_err(anyhow::Error::from)
        });
        anyhow::Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
    };
    let (ours, cron_jobs) =
        (manifests(r#""singletonjob.dev/v1","kind":"SingletonJob""#)?, manifests(r#""batch/v1","kind":"CronJob""#)?);
    let kubectl = xtask::tools::KUBECTL.path().await?;
    for (program, flags, input) in [
        (&*kubectl, "get --raw /apis/singletonjob.dev/v1/singletonjobs", ""),
        (binary, "list -A", ""),
        (binary, "timeline -A --hours 24", ""),
        (binary, "describe job-1 -n team-0", ""),
        (binary, "suspend job-1 -n team-0", ""),
        (binary, "run job-1 -n team-0", ""),
        (binary, "backfill job-1 -n team-0 --from 2020-01-01 --to 2025-01-01 --dry-run", ""),
        (binary, "lint -f -", &ours),
        (binary, "convert -f -", &cron_jobs),
    ] {
        let mut times = Vec::new();
        for _ in 0..repeats {
            let (mut command, began) = (command(program, flags), Instant::now());
            command.env("KUBECONFIG", trial.cluster.kubeconfig("admin"));
            process::output(command, input).await?;
            times.push(since(began));
        }
        row(&format!("`{}`", flags.split(" -n").next().unwrap_or(flags)), &times);
    }
    Ok(())
}

async fn time_takeovers(
    trial: &mut Trial,
    binary: &Path,
    repeats: u8,
    row: impl Fn(&str, &[f64]),
) -> anyhow::Result<()> {
    let beat = trial.object(trial.setup.jobs, json!({ "schedule": "* * * * * *", "concurrencyPolicy": "Allow" }));
    trial.create_all([beat].into_iter()).await?;
    xtask::tools::install_tls();
    let http = reqwest::Client::builder().no_proxy().build()?;
    let get = async |port: u16, path: &str| {
        http.get(format!("http://127.0.0.1:{port}{path}")).send().await?.error_for_status()?.bytes().await
    };
    let [mut cold_starts, mut scrapes] = [const { Vec::new() }; 2];
    for (signal, what) in [(Signal::TERM, "Takeover after SIGTERM"), (Signal::KILL, "Takeover after `kill -9`")] {
        let mut takeovers = Vec::new();
        for _ in 0..repeats {
            let (port, began) = (free_port(), Instant::now());
            let standby =
                trial.start_replica(binary, &format!("replica-{port}"), &format!("--listen 127.0.0.1:{port}"))?;
            wait_for("a ready standby", PATIENCE, async || get(port, "/readyz").await.ok()).await?;
            cold_starts.push(since(began));

            // Just before a tick, so that the successor has a Job to create at once.
            sleep_until(Timestamp::from_second(Timestamp::now().as_second() + 2)? - SignedDuration::from_millis(20))
                .await;
            let (mut holder, signalled) = (trial.process.replace(standby).context("no holder")?, Timestamp::now());
            holder.signal(signal);
            let first_job = async || {
                let later = trial.audit.writes().iter().rev().take_while(|write| write.stage_timestamp > signalled);
                later.filter(|write| write.is_job_create()).map(|write| write.stage_timestamp).min()
            };
            takeovers.push(
                wait_for("the successor's first Job", PATIENCE, first_job)
                    .await?
                    .duration_since(signalled)
                    .as_secs_f64()
                    * 1e3,
            );

            tokio::time::sleep(Duration::from_secs(1)).await;
            let began = Instant::now();
            get(port, "/metrics").await?;
            scrapes.push(since(began));
        }
        row(what, &takeovers);
    }
    row("Cold start, until ready", &cold_starts);
    row("A metrics scrape", &scrapes);
    Ok(())
}
