//! Finding the cluster as kubectl does, and reading our resources from it.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use jiff::{Timestamp, tz::TimeZone};
use k8s_openapi::{NamespaceResourceScope, api::coordination::v1::Lease};
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{GetParams, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::Request,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    api::{SingletonJob, SingletonJobStatus, names},
    plan::{Definition, Key},
};

#[derive(clap::Args)]
pub struct Access {
    /// The namespace. `controller` and `cleanup` take several, and default to all
    #[arg(short, long, global = true, value_delimiter = ',')]
    pub namespace: Vec<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Selection {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Only objects with these labels
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

impl Access {
    pub async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = async {
            anyhow::Ok(match &self.kubeconfig {
                Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
                None => Config::infer().await?,
            })
        };
        config.await.context("found no cluster. Set KUBECONFIG, pass --kubeconfig, or run in a Pod")
    }
}

impl Selection {
    pub fn params(&self) -> ListParams {
        ListParams { label_selector: self.selector.clone(), ..ListParams::default() }
    }
}

pub struct Cluster {
    pub client: Client,
    pub namespace: String,
}

/// A SingletonJob as the commands see it. One with a broken spec still has its status.
#[derive(Deserialize)]
#[serde(from = "Stored")]
pub struct Entry {
    pub key: Key,
    pub created: Timestamp,
    pub definition: Definition,
    pub status: SingletonJobStatus,
}

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    spec: Box<RawValue>,
    status: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    creation_timestamp: Timestamp,
}

impl From<Stored> for Entry {
    fn from(Stored { metadata, spec, status }: Stored) -> Self {
        let (key, created) = (Key::new(&metadata.namespace, &metadata.name), metadata.creation_timestamp);
        let status = status.and_then(|status| serde_json::from_str::<SingletonJobStatus>(status.get()).ok());
        let status = status.filter(|status| status.ledger.uid == metadata.uid).unwrap_or_default();
        Self { definition: Definition::parse(&key, created, spec.get()), key, created, status }
    }
}

impl Entry {
    /// The zone in which its times are read and shown.
    pub fn zone(&self) -> TimeZone {
        self.definition.timetable.as_ref().map_or(TimeZone::UTC, |timetable| timetable.zone().clone())
    }
}

/// One installation's Lease.
#[derive(Serialize)]
pub struct Holder {
    pub lease: String,
    pub holder: Option<String>,
    pub renewed: Option<Timestamp>,
}

impl Holder {
    /// Generous, because this compares two machines' clocks.
    pub fn is_alive(&self, now: Timestamp) -> bool {
        self.holder.is_some() && self.renewed.is_some_and(|renewed| now.duration_since(renewed).as_secs() < 20)
    }
}

impl Cluster {
    pub async fn connect(access: &Access) -> anyhow::Result<Self> {
        anyhow::ensure!(access.namespace.len() <= 1, "this command takes one namespace");
        let mut config = access.config().await?;
        config.connect_timeout = Some(Duration::from_secs(5));
        let namespace = access.namespace.first().unwrap_or(&config.default_namespace).clone();
        Ok(Self { client: crate::controller::client(&config)?, namespace })
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn scope(&self, selection: &Selection) -> Option<&str> {
        (!selection.all_namespaces).then_some(&self.namespace)
    }

    pub async fn entry(&self, name: &str) -> anyhow::Result<Entry> {
        let request =
            Request::new(SingletonJob::url_path(&(), Some(&self.namespace))).get(name, &GetParams::default())?;
        self.client.request(request).await.with_context(|| format!("in namespace {}", self.namespace))
    }

    pub async fn entries(&self, selection: &Selection) -> anyhow::Result<Vec<Entry>> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Entry>,
        }
        let request = Request::new(SingletonJob::url_path(&(), self.scope(selection))).list(&selection.params())?;
        Ok(self.client.request::<List>(request).await?.items)
    }

    /// `None` if the user may not list Leases.
    pub async fn holders(&self) -> Option<Vec<Holder>> {
        let selector = format!("{}={}", names::LEASE_LABEL.0, names::LEASE_LABEL.1);
        let leases =
            Api::<Lease>::all(self.client.clone()).list(&ListParams::default().labels(&selector)).await.ok()?;
        let holder = |lease: Lease| {
            let name = format!("{}/{}", lease.namespace().unwrap_or_default(), lease.name_any());
            let spec = lease.spec.unwrap_or_default();
            Holder { lease: name, holder: spec.holder_identity, renewed: spec.renew_time.map(|time| time.0) }
        };
        Some(leases.into_iter().map(holder).collect())
    }
}

/// An error's chain of causes, without kube's debugging detail or repeats.
pub fn explain(error: &anyhow::Error) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in error.chain() {
        let (text, is_last) = match cause.downcast_ref() {
            Some(kube::Error::Api(status))
                if status.code == 404 && status.details.as_ref().is_none_or(|it| it.name.is_empty()) =>
            {
                ("the CRDs are not installed; `singletonjob crds | kubectl apply -f -` installs them".into(), true)
            }
            Some(kube::Error::Api(status)) => (status.message.clone(), true),
            Some(kube::Error::Service(_)) => (format!("cannot reach the cluster: {}", error.root_cause()), true),
            _ => (cause.to_string(), false),
        };
        if !parts.last().is_some_and(|last| last.contains(&text)) {
            parts.push(text);
        }
        if is_last {
            break;
        }
    }
    parts.join(": ")
}
