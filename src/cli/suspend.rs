//! `singletonjob suspend` and `singletonjob resume`

use anyhow::{anyhow, ensure};
use jiff::{SignedDuration, Timestamp, Unit};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{
    cluster::{Cluster, Entry, Selection},
    screen,
};
use crate::{
    api::SingletonJob,
    schedule::{self, Moment},
};

#[derive(clap::Args)]
pub struct Targets {
    #[arg(required_unless_present = "selector", conflicts_with_all = ["selector", "all_namespaces"])]
    names: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Resume at this date or time, in the job's zone unless it has an offset
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Resume after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = schedule::duration, conflicts_with = "until")]
    duration: Option<SignedDuration>,
}

pub async fn suspend(args: Args, cluster: Cluster) -> anyhow::Result<()> {
    let now = Timestamp::now().round(Unit::Second)?;
    for entry in args.targets.find(&cluster).await? {
        let zone = entry.zone();
        let until = args
            .until
            .as_ref()
            .map(|text| Moment::parse(text, &zone))
            .transpose()
            .map_err(|cause| anyhow!("--until: {cause}"))?;
        let until = until.map(|moment| moment.first).or(args.duration.map(|duration| now + duration));
        ensure!(until.is_none_or(|until| until > now), "the suspension would already be over");
        let spec = json!({ "suspend": until.is_none().then_some(true), "suspendUntil": until });
        patch(&cluster, &entry, spec, &until.map_or("suspended".into(), |until| format!("suspended until {until}")))
            .await?;
    }
    Ok(())
}

pub async fn resume(targets: Targets, cluster: Cluster) -> anyhow::Result<()> {
    for entry in targets.find(&cluster).await? {
        patch(&cluster, &entry, json!({ "suspend": null, "suspendUntil": null }), "resumed").await?;
    }
    Ok(())
}

impl Targets {
    /// All are found before any is changed, so that a misspelt name changes nothing.
    async fn find(&self, cluster: &Cluster) -> anyhow::Result<Vec<Entry>> {
        let entries = match self.names.is_empty() {
            true => cluster.entries(&self.selection).await?,
            false => futures::future::try_join_all(self.names.iter().map(|name| cluster.entry(name))).await?,
        };
        ensure!(!entries.is_empty(), "no SingletonJob matches the selector");
        Ok(entries)
    }
}

async fn patch(cluster: &Cluster, entry: &Entry, spec: serde_json::Value, done: &str) -> anyhow::Result<()> {
    let api = Api::<SingletonJob>::namespaced(cluster.client.clone(), &entry.key.namespace);
    api.patch_metadata(&entry.key.name, &PatchParams::default(), &Patch::Merge(json!({ "spec": spec }))).await?;
    // A closed pipe must not leave the rest unchanged.
    screen::print(&format!("{} {done}\n", entry.key)).unwrap_or_default();
    Ok(())
}
