//! `singletonjob timeline`

use std::collections::{BTreeMap, BTreeSet, HashMap};

use console::style;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::Serialize;

use super::{
    cluster::{Cluster, Entry, Selection},
    screen::{self, Format},
};
use crate::schedule::find_zone;

/// A job that ticks more often than this in the window is drawn as a solid line, and left out of the sums.
const MAX_TICKS: usize = 1500;
const LABEL: usize = 22;
/// This many runs in one second are a stampede.
const STAMPEDE: usize = 3;
const SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// How far to look ahead
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(i64).range(1..=24 * 31))]
    hours: i64,
    /// How many jobs get a row of their own: those that clash, then the soonest
    #[arg(long, default_value_t = 12)]
    rows: usize,
    /// The zone of the time axis
    #[arg(long, default_value = "UTC", value_parser = find_zone, value_name = "ZONE")]
    time_zone: TimeZone,
    #[arg(short, long, ignore_case = true)]
    output: Option<Format>,
}

/// Jobs whose runs fall at the same times. Thousands of jobs have few distinct schedules.
struct Group<'a> {
    members: Vec<&'a Entry>,
    runs: Vec<Timestamp>,
}

#[derive(Serialize)]
struct Stampede {
    time: Timestamp,
    runs: usize,
}

/// `waiter` falls due while `holder`, going by its recent runs, still has the lock.
#[derive(Serialize)]
struct Clash {
    time: Timestamp,
    lock: String,
    holder: String,
    waiter: String,
}

pub async fn run(args: Args, cluster: Cluster) -> anyhow::Result<()> {
    let entries = cluster.entries(&args.selection).await?;
    let (now, window) = (Timestamp::now(), SignedDuration::from_hours(args.hours));
    let groups = group(&entries, now, now + window);
    let mut load = HashMap::<Timestamp, usize>::new();
    for group in groups.iter().filter(|group| group.runs.len() < MAX_TICKS) {
        group.runs.iter().for_each(|time| *load.entry(*time).or_default() += group.members.len());
    }
    let mut stampedes: Vec<_> =
        load.iter().filter(|(_, runs)| **runs >= STAMPEDE).map(|(&time, &runs)| Stampede { time, runs }).collect();
    stampedes.sort_by_key(|it| (std::cmp::Reverse(it.runs), it.time));
    let name =
        |entry: &Entry| if args.selection.all_namespaces { entry.key.to_string() } else { entry.key.name.to_string() };
    let clashes = clashes(&groups, name);
    if let Some(format) = args.output {
        let groups: Vec<_> = groups
            .iter()
            .map(|it| serde_json::json!({ "jobs": it.members.iter().map(|job| job.key.to_string()).collect::<Vec<_>>(), "runs": it.runs }))
            .collect();
        return screen::print_as(
            &serde_json::json!({ "groups": groups, "stampedes": stampedes, "clashes": clashes }),
            format,
        );
    }

    let columns = screen::width() - LABEL - 2;
    let column = |time: Timestamp| {
        ((time.duration_since(now).div_duration_f64(window) * columns as f64) as usize).min(columns - 1)
    };
    let clock = |time: Timestamp| {
        time.to_zoned(args.time_zone.clone())
            .strftime(if args.hours > 24 { "%b %d %H:%M" } else { "%H:%M" })
            .to_string()
    };
    let line = |label: &str, cells: &str| format!("{}  {}\n", screen::fit(label, LABEL), cells.trim_end());

    let mut axis = String::new();
    for hour in (1..=args.hours).filter_map(|hour| Timestamp::from_second((now.as_second() / 3600 + hour) * 3600).ok())
    {
        let (at, used, label) = (column(hour), axis.chars().count(), format!("╷{}", clock(hour)));
        if (used == 0 || at > used) && at + label.chars().count() <= columns {
            axis += &(" ".repeat(at - used) + &label);
        }
    }
    let mut peaks = vec![0; columns];
    load.iter().for_each(|(time, runs)| peaks[column(*time)] = peaks[column(*time)].max(*runs));
    let peak = peaks.iter().copied().max().unwrap_or(0);
    let bars: String =
        peaks.iter().filter_map(|runs| " ▁▂▃▄▅▆▇█".chars().nth((runs * 8).div_ceil(peak.max(1)))).collect();
    let mut text = line(args.time_zone.iana_name().unwrap_or("UTC"), &axis)
        + &line(&format!("at once (peak {peak})"), &style(bars).cyan().to_string());

    let clashing: BTreeSet<_> =
        clashes.iter().flat_map(|it| [&it.holder, &it.waiter].map(|job| (job.as_str(), column(it.time)))).collect();
    let mut rows: Vec<_> =
        groups.iter().flat_map(|group| group.members.iter().map(|job| (name(job), &group.runs))).collect();
    rows.sort_by_cached_key(|(job, runs)| {
        (
            clashing.range((job.as_str(), 0)..=(job.as_str(), columns)).next().is_none(),
            runs.first().copied(),
            job.clone(),
        )
    });
    for (job, runs) in rows.iter().take(args.rows) {
        let mut cells = vec![if runs.len() >= MAX_TICKS { '━' } else { '·' }; columns];
        runs.iter().filter(|_| runs.len() < MAX_TICKS).for_each(|time| cells[column(*time)] = '●');
        let cell = |(at, cell): (usize, &char)| match cell {
            _ if clashing.contains(&(job.as_str(), at)) => style('✗').red().to_string(),
            '·' => style(cell).dim().to_string(),
            _ => cell.to_string(),
        };
        text += &line(job, &cells.iter().enumerate().map(cell).collect::<String>());
    }
    text += &format!("\n{} of {} jobs with runs in the next {}h.\n", rows.len().min(args.rows), rows.len(), args.hours);
    for Stampede { time, runs } in stampedes.iter().take(SHOWN) {
        text += &screen::field(
            "Stampede",
            &format!("{}: {runs} runs start in one second; spread would part them", clock(*time)),
        );
    }
    let mut pairs = BTreeSet::new();
    for Clash { time, lock, holder, waiter } in
        clashes.iter().filter(|it| pairs.insert((&it.holder, &it.waiter))).take(SHOWN)
    {
        text += &screen::field("Clash ✗", &format!("{}: {waiter} will wait for {holder} on lock {lock}", clock(*time)));
    }
    Ok(screen::print(&text)?)
}

fn group(entries: &[Entry], now: Timestamp, end: Timestamp) -> Vec<Group<'_>> {
    let mut groups = BTreeMap::new();
    for entry in entries {
        // The first run tells apart equal schedules with different spreads, anchors or suspensions.
        let Some(first) = entry.runs_after(now).next().filter(|first| *first <= end) else { continue };
        let runs = || entry.runs_after(now).take_while(|time| *time <= end).take(MAX_TICKS).collect();
        groups
            .entry((first, &entry.definition.timing))
            .or_insert_with(|| Group { members: Vec::new(), runs: runs() })
            .members
            .push(entry);
    }
    groups.into_values().collect()
}

fn clashes(groups: &[Group], name: impl Fn(&Entry) -> String) -> Vec<Clash> {
    let mut locks = BTreeMap::<_, Vec<(Timestamp, &Entry)>>::new();
    for (group, job) in groups.iter().flat_map(|group| group.members.iter().map(move |job| (group, *job))) {
        if let Some(lock) = &job.definition.spec.lock {
            locks.entry((&job.key.namespace, lock)).or_default().extend(group.runs.iter().map(|time| (*time, job)));
        }
    }
    let longest_run = |job: &Entry| {
        let durations =
            job.status.recent_runs.iter().filter_map(|run| Some(run.end_time?.duration_since(run.start_time)));
        durations.max().unwrap_or(SignedDuration::from_mins(1))
    };
    let mut clashes = Vec::new();
    for ((_, lock), mut runs) in locks {
        runs.sort_by_key(|(time, _)| *time);
        let mut held: Option<(Timestamp, &Entry)> = None;
        for (time, job) in runs {
            match held.filter(|(since, holder)| time.duration_since(*since) <= longest_run(holder)) {
                Some((_, holder)) if holder.key != job.key => {
                    clashes.push(Clash { time, lock: lock.clone(), holder: name(holder), waiter: name(job) })
                }
                _ => held = Some((time, job)),
            }
        }
    }
    clashes.sort_by_key(|clash| clash.time);
    clashes
}
