//! A network's weights, by name, and the layers that hold them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use tch::{Device, Kind, Tensor};

use crate::train::weights::pretrained::WORDS;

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
    /// [inputs, outputs]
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

/// Bidirectional. Each part has the forward direction first, and libtorch's order of gates.
pub struct Lstm {
    /// [2, 4 × width, inputs]
    pub input: Parameter,
    /// [2, 4 × width, width]
    pub recurrent: Parameter,
    /// [2, 4 × width]
    pub bias: Parameter,
    pub width: i64,
}

pub struct Parameters<'a> {
    device: Device,
    /// Weights that are known already, and take the place of fresh ones.
    known: &'a HashMap<String, Tensor>,
    by_name: BTreeMap<String, (Tensor, Pace)>,
    /// Starts the names of new weights.
    scope: &'static str,
}

const FLOAT: (Kind, Device) = (Kind::Float, Device::Cpu);

impl<'a> Parameters<'a> {
    pub fn new(device: Device, known: &'a HashMap<String, Tensor>) -> Self {
        Self { device, known, by_name: BTreeMap::new(), scope: "" }
    }

    /// For a second copy of a part, which starts from the same pretrained weights.
    pub fn within<T>(&mut self, scope: &'static str, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let part = build(self);
        self.scope = outer;
        part
    }

    pub fn trained(&self) -> impl Iterator<Item = (&str, &Tensor, Pace)> {
        let all = self.by_name.iter().map(|(name, (tensor, pace))| (name.as_str(), tensor, *pace));
        all.filter(|&(.., pace)| pace != Pace::Frozen)
    }

    pub fn pretrained(&mut self, name: String, pace: Pace) -> Result<Parameter> {
        let known = self.known.get(&name).with_context(|| format!("the encoder has no weight named {name}"))?;
        Ok(self.add(name, known, pace))
    }

    /// Frozen, so that words which training never saw keep their place among those that it did.
    pub fn word_vectors(&mut self) -> Result<Table> {
        Ok(Table { weight: self.pretrained(WORDS.into(), Pace::Frozen)?, bulky: true })
    }

    pub fn pretrained_linear(&mut self, name: &str, pace: Pace) -> Result<Linear> {
        let bias = Some(self.pretrained(format!("{name}.bias"), Pace::Encoder)?);
        Ok(Linear { weight: self.pretrained(format!("{name}.weight"), pace)?, bias, bulky: true })
    }

    pub fn pretrained_norm(&mut self, name: &str, epsilon: f64) -> Result<Norm> {
        let bias = self.pretrained(format!("{name}.bias"), Pace::Encoder)?;
        Ok(Norm { weight: self.pretrained(format!("{name}.weight"), Pace::Encoder)?, bias, epsilon })
    }

    fn add(&mut self, name: String, fresh: &Tensor, pace: Pace) -> Parameter {
        let name = format!("{}{name}", self.scope);
        let tensor = self
            .known
            .get(&name)
            .unwrap_or(fresh)
            .contiguous()
            .to(self.device)
            .copy()
            .set_requires_grad(pace != Pace::Frozen);
        self.by_name.insert(name.clone(), (tensor.shallow_clone(), pace));
        Parameter { name, tensor }
    }

    pub fn linear(&mut self, name: &str, inputs: i64, outputs: i64) -> Linear {
        let bound = (inputs as f64).sqrt().recip();
        let weight = Tensor::empty([inputs, outputs], FLOAT).uniform_(-bound, bound);
        Linear {
            weight: self.add(format!("{name}.weight"), &weight, Pace::Head),
            bias: Some(self.add(format!("{name}.bias"), &Tensor::zeros([outputs], FLOAT), Pace::Head)),
            bulky: false,
        }
    }

    /// `width` is that of each direction.
    pub fn lstm(&mut self, name: &str, inputs: i64, width: i64) -> Lstm {
        let bound = (width as f64).sqrt().recip();
        let mut part = |part, shape: &[i64]| {
            self.add(format!("{name}.{part}"), &Tensor::empty(shape, FLOAT).uniform_(-bound, bound), Pace::Head)
        };
        Lstm {
            input: part("input", &[2, 4 * width, inputs]),
            recurrent: part("recurrent", &[2, 4 * width, width]),
            bias: part("bias", &[2, 4 * width]),
            width,
        }
    }

    /// A map with no bias that starts by changing nothing.
    pub fn identity(&mut self, name: &str, width: i64) -> Linear {
        self.unbiased(name, &Tensor::eye(width, FLOAT))
    }

    /// A map with no bias that starts by giving zeros.
    pub fn blank(&mut self, name: &str, inputs: i64, outputs: i64) -> Linear {
        self.unbiased(name, &Tensor::zeros([inputs, outputs], FLOAT))
    }

    fn unbiased(&mut self, name: &str, weight: &Tensor) -> Linear {
        Linear { weight: self.add(format!("{name}.weight"), weight, Pace::Head), bias: None, bulky: false }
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
