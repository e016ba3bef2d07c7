//! A network's weights, by name, and the layers that hold them.

use std::collections::BTreeMap;

use tch::{Device, Kind, Tensor};

/// How fast a weight learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Frozen,
    /// For what is pretrained.
    Encoder,
    Head,
}

pub struct Parameter {
    pub name: String,
    pub tensor: Tensor,
}

pub struct Linear {
    /// [outputs, inputs]
    pub weight: Parameter,
    pub bias: Option<Parameter>,
    /// Whether an int8 bundle quantises it. Only the encoder is worth that.
    pub bulky: bool,
}

pub struct Norm {
    pub weight: Parameter,
    pub bias: Parameter,
    pub epsilon: f64,
}

pub struct Table {
    pub weight: Parameter,
    pub bulky: bool,
}

pub struct Parameters {
    device: Device,
    by_name: BTreeMap<String, (Tensor, Pace)>,
}

const FLOAT: (Kind, Device) = (Kind::Float, Device::Cpu);

impl Parameters {
    pub fn new(device: Device) -> Self {
        Self { device, by_name: BTreeMap::new() }
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn trained(&self) -> impl Iterator<Item = (&str, &Tensor, Pace)> {
        let all = self.by_name.iter().map(|(name, (tensor, pace))| (name.as_str(), tensor, *pace));
        all.filter(|&(.., pace)| pace != Pace::Frozen)
    }

    pub fn add(&mut self, name: String, start: &Tensor, pace: Pace) -> Parameter {
        let tensor = start.to_kind(Kind::Float).to(self.device).copy().set_requires_grad(pace != Pace::Frozen);
        self.by_name.insert(name.clone(), (tensor.shallow_clone(), pace));
        Parameter { name, tensor }
    }

    pub fn linear(&mut self, name: &str, inputs: i64, outputs: i64) -> Linear {
        let bound = (inputs as f64).sqrt().recip();
        let weight = Tensor::empty([outputs, inputs], FLOAT).uniform_(-bound, bound);
        Linear {
            weight: self.add(format!("{name}.weight"), &weight, Pace::Head),
            bias: Some(self.add(format!("{name}.bias"), &Tensor::zeros([outputs], FLOAT), Pace::Head)),
            bulky: false,
        }
    }

    /// A map with no bias that starts by changing nothing.
    pub fn identity(&mut self, name: &str, width: i64, pace: Pace) -> Linear {
        Linear {
            weight: self.add(format!("{name}.weight"), &Tensor::eye(width, FLOAT), pace),
            bias: None,
            bulky: false,
        }
    }

    pub fn norm(&mut self, name: &str, width: i64) -> Norm {
        Norm {
            weight: self.add(format!("{name}.weight"), &Tensor::ones([width], FLOAT), Pace::Head),
            bias: self.add(format!("{name}.bias"), &Tensor::zeros([width], FLOAT), Pace::Head),
            epsilon: 1e-5,
        }
    }

    /// `spread` is the standard deviation of its starting values.
    pub fn table(&mut self, name: &str, [rows, width]: [i64; 2], spread: f64, pace: Pace) -> Table {
        Table {
            weight: self.add(format!("{name}.weight"), &(Tensor::randn([rows, width], FLOAT) * spread), pace),
            bulky: false,
        }
    }
}
