//! `singletonjob backfill`

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    cluster::Cluster,
    run::{self, Progress, Target},
    screen::{self, Format},
};
use crate::{
    api::{Backfill, RunRequestSpec},
    plan::requested_times,
};

/// A longer preview shows only its two ends.
const PREVIEW_ENDS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The first date or time of the range, in the job's zone unless it has an offset
    #[arg(long, value_name = "TIME")]
    from: String,
    /// The last date or time of the range
    #[arg(long, value_name = "TIME")]
    to: String,
    /// Only show the ticks that would run
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before starting, even on a terminal
    #[arg(short, long)]
    yes: bool,
    /// Create the RunRequest and return
    #[arg(long)]
    no_wait: bool,
    /// Print the ticks of a dry run, or else the RunRequest, and do not wait
    #[arg(short, long, ignore_case = true)]
    output: Option<Format>,
}

pub async fn run(args: Args, cluster: Cluster) -> anyhow::Result<ExitCode> {
    let entry = cluster.entry(&args.target.name).await?;
    let spec = RunRequestSpec { backfill: Some(Backfill { from: args.from, to: args.to }), ..args.target.spec() };
    let ticks = requested_times(&entry.definition, &spec, Timestamp::now()).map_err(|cause| anyhow!(cause))?;
    let zone = entry.zone();
    match args.output {
        None => screen::print(&preview(&entry.key.to_string(), &ticks, &zone))?,
        Some(format) if args.dry_run => screen::print_as(&ticks, format)?,
        Some(_) => {}
    }
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if !args.yes && io::stdin().is_terminal() {
        screen::note(&format!("Start these {} runs? [y/N]", ticks.len()));
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was started");
    }
    let request = run::submit(&cluster, spec).await?;
    if args.no_wait || args.output.is_some() {
        return run::announce(&request, args.output);
    }
    screen::note(&format!("{}\nIt goes on if you leave; its spec.cancel stops it.", run::created(&request)));

    let bar =
        ProgressBar::new(ticks.len() as u64).with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}")?);
    let mut progress = Progress::new(&request);
    loop {
        let status = progress.read(&cluster, |message| bar.suspend(|| screen::note(message))).await?;
        bar.set_position(u64::from(status.succeeded) + u64::from(status.failed));
        bar.set_message(format!("({} failed)", status.failed));
        if status.phase.is_final() {
            bar.abandon();
            return Ok(run::conclude(&status));
        }
        tokio::time::sleep(run::POLL).await;
    }
}

fn preview(job: &str, ticks: &[Timestamp], zone: &TimeZone) -> String {
    let line = |tick: &Timestamp| format!("  {}\n", super::next::local(*tick, zone));
    let mut lines: Vec<_> = ticks.iter().map(line).collect();
    if ticks.len() > 2 * PREVIEW_ENDS + 1 {
        lines.splice(
            PREVIEW_ENDS..ticks.len() - PREVIEW_ENDS,
            [format!("  … {} more\n", ticks.len() - 2 * PREVIEW_ENDS)],
        );
    }
    format!("Ticks of {job} to run, one at a time: {}\n{}", ticks.len(), lines.concat())
}
