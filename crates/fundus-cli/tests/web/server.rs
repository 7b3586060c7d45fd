//! The program as a server on a free port, and what it serves.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use fundus::photograph::drawn::{Drawing, Lesion};
use reqwest::{Client, Method, RequestBuilder};

use crate::support::Scratch;

/// The user's own label, which must stay text.
pub const LABEL: &str = "<script>";

/// Even seeds are normal eyes, and odd ones diseased.
pub fn eye(seed: u64) -> Vec<u8> {
    Drawing::new(seed).with([Lesion::None, Lesion::Bright][seed as usize % 2]).png()
}

/// A scratch folder with `count` eyes in the class folders of `data`.
pub fn with_data(count: u64) -> Scratch {
    let scratch = Scratch::new();
    for seed in 0..count {
        let label = ["normal", LABEL][seed as usize % 2];
        scratch.write(&format!("data/{label}/jane-doe-{seed}.png"), eye(seed));
    }
    scratch
}

/// A scratch folder with `model`, which is trained once for all the tests.
pub fn with_model() -> Scratch {
    static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
        let scratch = with_data(48);
        let line = "train data --out run --recipe quick --set weights=none --set size=32 \
                    --set epochs=5 --set batch=8 --set split.validation=0.25";
        scratch.run(&line.split(' ').collect::<Vec<_>>(), 0);
        let files = fs::read_dir(scratch.path("run/model")).unwrap().map(Result::unwrap);
        files
            .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
            .collect()
    });
    let scratch = Scratch::new();
    FILES.iter().for_each(|(name, bytes)| scratch.write(&format!("model/{name}"), bytes));
    scratch
}

pub fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Signals a process or, with a minus before its number, a group.
pub fn signal(name: &str, process: impl std::fmt::Display) {
    Command::new("sh").args(["-c", &format!("kill -s {name} -- {process}")]).status().unwrap();
}

/// A running server, which is killed when this is dropped. Its log is `server.log`.
pub struct Server {
    pub process: Child,
    /// The links that it printed.
    pub links: Vec<String>,
    /// Its address and port.
    pub address: String,
    client: Client,
}

impl Server {
    fn start(scratch: &Scratch, command: &mut Command, links: usize) -> Self {
        let log = File::create(scratch.path("server.log")).unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().take(links);
        let links: Vec<_> =
            lines.map(|it| it.unwrap().split(' ').next().unwrap().to_owned()).collect();
        let link = links.first().unwrap_or_else(|| panic!("{}", scratch.read("server.log")));
        Self { process, address: link.split('/').nth(2).unwrap().into(), links, client: client() }
    }

    pub fn serve(scratch: &Scratch, options: &[&str], token: Option<&str>) -> Self {
        let mut command = scratch.command(&["serve", "--model", "model", "--port", "0"]);
        command.args(options).env("TMPDIR", scratch.path("")).env_remove("FUNDUS_TOKEN");
        Self::start(scratch, command.envs(token.map(|token| ("FUNDUS_TOKEN", token))), 1)
    }

    pub fn grade(scratch: &Scratch, options: &[&str], readers: usize) -> Self {
        let mut command = scratch.command(&["grade", "--out", "study", "--port", "0"]);
        Self::start(scratch, command.args(options), readers)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
