//! The programs of the gallery.

use gantry_web_protocol::File;

use crate::files;

/// The JAX functions that they were exported from.
const PYTHON: &str = "programs.py";

pub struct Example {
    pub file: &'static str,
    pub summary: &'static str,
    /// How to show it, as in an address.
    pub query: &'static str,
    /// An SVG path, 96 by 40.
    pub sketch: &'static str,
}

pub static EXAMPLES: [Example; 8] = [
    Example {
        file: "transformer_train.hlo",
        summary: "Loss and gradients of a language model. Which Python line holds the memory?",
        query: "view=memory",
        sketch: "M1 31h86v8H1zM11 23h64v8H11zM23 15h42v8H23zM35 1h18v14H35z",
    },
    Example {
        file: "mlp.hlo",
        summary: "Three dense layers. Each bias and activation fuses into its product.",
        query: "",
        sketch: "M1 12h22v16H1zM23 20h10M33 12h22v16H33zM55 20h10M65 12h22v16H65z",
    },
    Example {
        file: "attention.hlo",
        summary: "Causal attention. Turn fusion off, and see what the scores cost.",
        query: "level=instructions",
        sketch: "M1 1h10v10h10v9h10v10h10v9H1zM45 20h12M61 1h14v38H61z",
    },
    Example {
        file: "towers.hlo",
        summary: "Independent chains of small products. What runs at the same time?",
        query: "view=timeline&device=h100&fusion=simple",
        sketch: "M1 1h20v7H1zM24 1h16v7H24zM1 11h28v7H1zM32 11h20v7H32zM1 21h34v7H1zM38 21h26v7H38zM1 31h42v7H1zM46 31h41v7H46z",
    },
    Example {
        file: "inception.hlo",
        summary: "Convolutions on four branches, coloured by their streams.",
        query: "device=h100&fusion=simple",
        sketch: "M1 15h14v10H1zM73 15h14v10H73zM32 1h24v7H32zM32 11h24v7H32zM32 22h24v7H32zM32 32h24v7H32zM15 20L32 4M15 20l17-6M15 20l17 6M15 20l17 16M73 20L56 4M73 20l-17-6M73 20l-17 6M73 20L56 36",
    },
    Example {
        file: "lstm.hlo",
        summary: "A scan over a sequence: a counted loop, with its state in place.",
        query: "",
        sketch: "M1 28h24M25 18h38v20H25zM63 28h24M75 28V6M75 6H13M13 6v22M48 2l-5 4M43 6l5 4",
    },
    Example {
        file: "train_step.hlo",
        summary: "Gradient descent on donated weights. Which kernels take the time?",
        query: "view=kernels",
        sketch: "M1 39L40 6h47v33zM16 32h3v3h-3zM32 22h3v3h-3zM48 12h3v3h-3zM66 17h3v3h-3z",
    },
    Example {
        file: "softmax.mlir",
        summary: "Two reductions in one kernel, from a few lines of StableHLO to edit.",
        query: "view=source",
        sketch: "M1 35h10v4H1zM16 29h10v10H16zM31 1h10v38H31zM46 19h10v20H46zM61 32h10v7H61zM76 36h10v3H76z",
    },
];

impl Example {
    pub fn name(&self) -> &'static str {
        self.file.split_once('.').map_or(self.file, |(name, _)| name)
    }
}

pub async fn fetch(name: &str) -> Result<Vec<File>, String> {
    let example = EXAMPLES.iter().find(|example| example.name() == name);
    let mut fetched = Vec::new();
    for name in [example.ok_or_else(|| format!("there is no example called `{name}`"))?.file, PYTHON] {
        fetched.push(File { name: name.into(), blob: files::fetch(&format!("examples/{name}")).await? });
    }
    Ok(fetched)
}
