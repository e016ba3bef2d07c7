//! A BERT or RoBERTa encoder from a folder, or from Hugging Face by name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Tensor;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::model::runtime::cache_folder;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    pub model_type: String,
    pub hidden_act: String,
    pub hidden_size: i64,
    pub num_attention_heads: i64,
    pub num_hidden_layers: usize,
    pub layer_norm_eps: f64,
}

pub struct Pretrained {
    pub config: Config,
    pub tokenizer: Vec<u8>,
    weights: HashMap<String, Tensor>,
}

impl Pretrained {
    pub fn load(folder_or_name: &Path) -> Result<Self> {
        let load =
            || Self::read(&if folder_or_name.is_dir() { folder_or_name.into() } else { download(folder_or_name)? });
        load().with_context(|| format!("cannot load the encoder {}", folder_or_name.display()))
    }

    pub fn weight(&self, name: &str) -> Result<&Tensor> {
        self.weights.get(name).with_context(|| format!("the encoder has no weight named {name}"))
    }

    /// RoBERTa counts positions from 2.
    pub fn first_position(&self) -> i64 {
        if self.config.model_type == "bert" { 0 } else { 2 }
    }

    fn read(folder: &Path) -> Result<Self> {
        const NEEDED: &str = "it must be a BERT or RoBERTa model with GELU";
        let read = |name: &str| fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"));
        let config: Config = serde_json::from_slice(&read(CONFIG)?).context(NEEDED)?;
        ensure!(
            ["bert", "roberta", "xlm-roberta"].contains(&config.model_type.as_str()) && config.hidden_act == "gelu",
            NEEDED
        );
        let weights =
            Tensor::read_safetensors(folder.join(WEIGHTS)).with_context(|| format!("cannot read {WEIGHTS}"))?;
        let weights = weights.into_iter().map(|(name, tensor)| {
            let name = name.trim_start_matches("bert.").trim_start_matches("roberta.");
            (name.replace(".gamma", ".weight").replace(".beta", ".bias"), tensor)
        });
        Ok(Self { config, tokenizer: read(TOKENIZER)?, weights: weights.collect() })
    }
}

fn download(name: &Path) -> Result<PathBuf> {
    ensure!(name.is_relative() && !name.to_string_lossy().contains(".."), "there is no such folder");
    let folder = cache_folder()?.join("encoders").join(name);
    let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    let agent = ureq::Agent::config_builder().tls_config(tls).build().new_agent();
    for file in [CONFIG, TOKENIZER, WEIGHTS].into_iter().filter(|file| !folder.join(file).exists()) {
        let url = format!("{hub}/{}/resolve/main/{file}", name.display());
        tracing::info!("downloading {url}");
        let response =
            agent.get(&url).call().with_context(|| format!("it is no folder, and {url} cannot be fetched"))?;
        fs::create_dir_all(&folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&folder)?;
        io::copy(&mut response.into_body().into_reader(), &mut partial)?;
        partial.persist(folder.join(file))?;
    }
    Ok(folder)
}
