//! Many jobs due at one instant.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use xtask::cluster;

use super::{
    Args, heading, plot, quantile, spread,
    trial::{CONNECTIONS, Setup, Subject, Trial, sleep_until},
};

/// At 20 requests a second, a larger burst would take the default controller a good part of an hour.
const DEFAULT_CONTROLLER_LIMIT: usize = 1000;

struct Measurement {
    /// In milliseconds, for each Job.
    lateness: Vec<f64>,
    /// Peak, in MiB.
    memory: Option<f64>,
    /// Milliseconds for each run, from before the tick until its bookkeeping is done.
    cpu: Option<f64>,
}

async fn measure(subject: Subject, setup: Setup, binary: &Path) -> anyhow::Result<Measurement> {
    let mut trial = Trial::start(subject, setup, binary).await?;
    let tick = if subject == Subject::Bare { post_jobs(&trial).await? } else { trial.schedule_burst().await? };
    sleep_until(tick - SignedDuration::from_millis(2500)).await;
    let cpu_before = trial.process.as_ref().map(|process| process.cpu_time()).transpose()?;
    sleep_until(tick + SignedDuration::from_millis(200)).await;
    trial.wait_for_creates(setup.jobs).await?;
    let is_bookkeeping_timed = matches!(subject, Subject::Operator | Subject::Tuned) && !setup.runs_jobs;
    if is_bookkeeping_timed {
        trial.settle(3).await?;
    }
    let creates = trial.audit.writes().iter().filter(|write| write.is_job_create());
    let lateness: Vec<_> =
        creates.map(|write| write.stage_timestamp.duration_since(tick).as_secs_f64() * 1e3).collect();
    let was_early =
        trial.audit.writes().iter().any(|write| write.is_job_create() && write.request_received_timestamp < tick);
    anyhow::ensure!(
        lateness.len() == setup.jobs && !was_early,
        "{subject:?} made {} Jobs; one was early: {was_early}",
        lateness.len()
    );
    let cpu_after =
        trial.process.as_ref().filter(|_| is_bookkeeping_timed).map(|process| process.cpu_time()).transpose()?;
    eprintln!("{subject:?}, {} due: p99 {:.1} ms", setup.jobs, quantile(&lateness, 0.99));
    Ok(Measurement {
        lateness,
        memory: trial.process.as_ref().map(|process| process.memory("VmHWM")).transpose()?,
        cpu: cpu_after.zip(cpu_before).map(|(after, before)| (after - before).as_secs_f64() * 1e3 / setup.jobs as f64),
    })
}

/// The bare client: Jobs like the operator's, encoded beforehand and sent on warm connections. Returns its tick.
async fn post_jobs(trial: &Trial) -> anyhow::Result<Timestamp> {
    let (setup, client) = (trial.setup, cluster::connect(&trial.cluster.kubeconfig("subject")).await?);
    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    let request = |index: usize, query: &str| {
        let (name, mut spec) = (format!("job-{index}"), setup.job_spec());
        let labels = json!({ "singletonjob.dev/name": name });
        (spec["podReplacementPolicy"], spec["template"]["metadata"]) = (json!("Failed"), json!({ "labels": labels }));
        let variables =
            [("NAME", name.clone()), ("SCHEDULED_TIME", now.to_string()), ("LAST_SUCCESSFUL_TICK", String::new())];
        let variables =
            variables.map(|(name, value)| json!({ "name": format!("SINGLETONJOB_{name}"), "value": value }));
        spec["template"]["spec"]["containers"][0]["env"].as_array_mut().context("no env")?.extend(variables);
        let job = json!({
            "metadata": {
                "name": format!("{name}-{}", now.as_second()),
                "labels": labels,
                "annotations": {
                    "singletonjob.dev/name": name,
                    "singletonjob.dev/scheduled-time": now,
                    "singletonjob.dev/not-after": now + SignedDuration::from_hours(1),
                },
                "finalizers": ["singletonjob.dev/record-run"],
                "ownerReferences": [{ "apiVersion": "singletonjob.dev/v1", "kind": "SingletonJob", "name": name, "uid": uuid::Uuid::new_v4().to_string(), "controller": true }],
            },
            "spec": spec,
        });
        let request = http::Request::post(format!("/apis/batch/v1/namespaces/{}/jobs{query}", setup.namespace(index)));
        anyhow::Ok(request.header("content-type", "application/json").body(job.to_string().into_bytes())?)
    };
    let [rehearsal, requests] = [(CONNECTIONS, "?dryRun=All"), (setup.jobs, "")]
        .map(|(count, query)| (0..count).map(|index| request(index, query)).collect::<Result<Vec<_>, _>>());
    try_join_all(rehearsal?.into_iter().map(|request| client.request_text(request))).await?;
    let tick = Timestamp::now() + SignedDuration::from_secs(2);
    sleep_until(tick).await;
    stream::iter(requests?)
        .map(Ok)
        .try_for_each_concurrent(CONNECTIONS, async |request| client.request_text(request).await.map(drop))
        .await?;
    Ok(tick)
}

/// Each subject's measurements. They take turns, so that a drift in the machine's speed touches all alike.
async fn repeat(
    subjects: &[Subject],
    setup: Setup,
    repeats: u8,
    binary: &Path,
) -> anyhow::Result<Vec<Vec<Measurement>>> {
    let mut all: Vec<_> = subjects.iter().map(|_| Vec::new()).collect();
    for round in 0..repeats {
        for (subject, measurements) in subjects.iter().zip(&mut all) {
            // The default controller's burst takes minutes, and its rate limit leaves it nothing to vary.
            if round == 0 || *subject != Subject::Default || setup.jobs == 1 {
                measurements.push(measure(*subject, setup, binary).await?);
            }
        }
    }
    Ok(all)
}

fn print_rows(label: &str, subjects: &[Subject], all: &[Vec<Measurement>]) {
    let at =
        |runs: &[Measurement], fraction| runs.iter().map(|run| quantile(&run.lateness, fraction)).collect::<Vec<_>>();
    let or_dash = |values: Vec<f64>| if values.is_empty() { "-".into() } else { spread(&values) };
    for (subject, runs) in subjects.iter().zip(all) {
        println!(
            "| {label} | {subject:?} | {} | {} | {:.2} | {} | {} |",
            spread(&at(runs, 0.5)),
            spread(&at(runs, 0.99)),
            quantile(&at(runs, 0.99), 0.5) / quantile(&at(&all[0], 0.99), 0.5),
            or_dash(runs.iter().filter_map(|run| run.memory).collect()),
            or_dash(runs.iter().filter_map(|run| run.cpu).collect()),
        );
    }
}

const COLUMNS: &str = "Subject | Median, ms | p99, ms | p99 ratio | Peak MiB | CPU ms a run";

pub async fn compare(binary: &Path, args: &Args) -> anyhow::Result<()> {
    heading(&format!("Due at once | {COLUMNS}"));
    let mut panels = Vec::new();
    for &size in &args.sizes {
        let subjects: Vec<_> = args
            .subjects
            .iter()
            .copied()
            .filter(|it| *it != Subject::Default || size <= DEFAULT_CONTROLLER_LIMIT)
            .collect();
        let all = repeat(&subjects, Setup::plain(size), args.repeats, binary).await?;
        print_rows(&size.to_string(), &subjects, &all);
        let pooled = all.into_iter().map(|runs| runs.into_iter().flat_map(|run| run.lateness).collect());
        panels.extend((size > 1).then(|| (size, subjects.into_iter().zip(pooled).collect())));
    }
    plot::draw(&xtask::repository().join("target/lateness.svg"), &panels)
}

pub async fn variants(binary: &Path, args: &Args) -> anyhow::Result<()> {
    heading(&format!("1,000 due at once | {COLUMNS}"));
    let plain = Setup::plain(1000);
    for (label, setup) in [
        ("20 kB templates", Setup { padding: 20_000, ..plain }),
        ("500 namespaces", Setup { namespaces: 500, ..plain }),
        ("Job controller running", Setup { runs_jobs: true, ..plain }),
        ("The chart's account", Setup { charts_account: true, ..plain }),
    ] {
        // A bare client's Jobs have no owner for the garbage collector to find, and the chart's account is no CronJob's.
        let fits = |subject: &Subject| match subject {
            Subject::Operator => true,
            Subject::Bare => !setup.runs_jobs,
            Subject::Tuned => !setup.charts_account,
            Subject::Default => false,
        };
        let subjects: Vec<_> = args.subjects.iter().copied().filter(fits).collect();
        print_rows(label, &subjects, &repeat(&subjects, setup, args.repeats, binary).await?);
    }
    Ok(())
}

pub async fn writes(binary: &Path) -> anyhow::Result<()> {
    const RUNS: usize = 50;
    const IDLE: Duration = Duration::from_secs(10);
    heading("Subject | Writes a run | Of which | Writes but the Lease's in 10 idle seconds");
    for subject in [Subject::Operator, Subject::Tuned] {
        let mut trial = Trial::start(subject, Setup { runs_jobs: true, ..Setup::plain(RUNS) }, binary).await?;
        let tick = trial.schedule_burst().await?;
        trial.wait_for_creates(RUNS).await?;
        trial.settle(5).await?;
        let mut counts = BTreeMap::<_, f64>::new();
        for write in trial.audit.writes().iter().filter(|write| write.is_work() && write.stage_timestamp > tick) {
            *counts.entry(format!("{} {}", write.verb, write.resource())).or_default() += 1.0 / RUNS as f64;
        }
        let before = trial.audit.writes().len();
        tokio::time::sleep(IDLE).await;
        let idle = trial.audit.writes()[before..].iter().filter(|write| write.is_work()).count();
        let parts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count:.1} {kind}")).collect();
        println!("| {subject:?} | {:.1} | {} | {idle} |", counts.values().sum::<f64>(), parts.join(", "));
    }
    Ok(())
}
