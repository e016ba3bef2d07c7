//! The ACLs that `serve` needs.

use std::sync::Arc;

use itertools::Itertools;

use crate::stream::{Kind, Settings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resource {
    Topic(Arc<str>),
    Group(String),
    /// All that start so.
    TransactionalIds(String),
}

/// Each allows `Describe` as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Read,
    Write,
    Delete,
    DescribeConfigs,
}

#[derive(Clone, Debug)]
pub struct Permission {
    pub resource: Resource,
    pub operations: Vec<Operation>,
}

pub(super) fn needed(settings: &Settings) -> Vec<Permission> {
    use Operation::{Delete, DescribeConfigs, Read, Write};

    let on = |resource, operations: &[Operation]| Permission { resource, operations: operations.into() };
    let inputs = settings.topics.inputs().iter().map(|topic| on(Resource::Topic(topic.clone()), &[Read]));
    let written = settings.topics.written().map(|(kind, topic)| {
        let operations: &[_] = match kind {
            Kind::Rekey => &[Read, Write, Delete, DescribeConfigs],
            Kind::State => &[Read, Write, DescribeConfigs],
            _ => &[Write, DescribeConfigs],
        };
        on(Resource::Topic(topic.clone()), operations)
    });
    let groups = [settings.group.clone(), settings.state_group()].into_iter().dedup().flat_map(|group| {
        [on(Resource::TransactionalIds(format!("{group}-")), &[Write]), on(Resource::Group(group), &[Read])]
    });
    inputs.chain(written).chain(groups).collect()
}
