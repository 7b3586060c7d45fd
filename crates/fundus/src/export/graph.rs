//! A model as ONNX operators.

use fundus_nn::{Activation, Convolution, Operation, Window};
use serde_json::json;

use super::Error;
use super::messages::{self, Attribute, Entry, Node, OperatorSet, Tensor, ValueInfo};
use crate::model::{self, Calibration, Member, Model, Nesting, Views};
use crate::report::NOTICE;

/// Old enough for every runtime in use, and it has all that these networks need.
const OPERATOR_SET: i64 = 13;
const IR_VERSION: i64 = 7;
const INPUT: &str = "image";
const OUTPUT: &str = "probabilities";

pub fn model_file(model: &Model) -> Result<messages::Model, Error> {
    let (size, mut builder) = (model.preparation().size, Builder::default());
    let mut views = vec![INPUT.to_owned()];
    if model.views() == Views::Mirrored {
        views.push(builder.mirror(INPUT, size));
    }
    let (members, mut logits) = (model.members()?, Vec::new());
    for (member, number) in members.iter().zip(1..) {
        if member.size != size {
            return Err(Error::Unsupported("a member sees photographs at a size of its own"));
        }
        logits.extend(builder.member(member, &format!("member{number}"), &views)?);
    }
    let mean = builder.node("Mean", &logits, []);
    let probabilities = builder.calibrate(model, &mean);
    builder.named_node(OUTPUT.into(), "Identity", &[probabilities], []);
    Ok(messages::Model {
        ir_version: IR_VERSION,
        producer_name: "fundus".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        doc_string: format!(
            "Takes photographs as `fundus export --prepare` saves them, as RGB in 0 to 1. It has \
             no quality check. {NOTICE}"
        ),
        graph: messages::Graph {
            name: model.id().into(),
            input: vec![ValueInfo::batch_of(INPUT, &[3, size, size])],
            output: vec![ValueInfo::batch_of(OUTPUT, &[model.classes().len()])],
            ..builder.0
        },
        opset_import: vec![OperatorSet { domain: String::new(), version: OPERATOR_SET }],
        metadata_props: metadata(model, &members),
    })
}

fn metadata(model: &Model, members: &[Member]) -> Vec<Entry> {
    let networks = members.iter().map(|Member { network, .. }| {
        json!({ "network": network.architecture, "normalisation": network.normalisation })
    });
    let point = model.operating_point();
    let entries = [
        ("model", json!(model.id())),
        ("task", json!(model.classes().task())),
        ("classes", json!(model.classes().names())),
        ("preparation", json!(model.preparation())),
        ("views", json!(model.views())),
        ("members", networks.collect()),
        ("thresholds", json!(point.thresholds)),
        ("refer_on", json!(point.refer_on)),
        ("sources", json!(model.sources())),
    ];
    entries.map(|(key, value)| Entry { key: key.into(), value: value.to_string() }).into()
}

/// Each method adds to the graph, and gives the name of the new value.
#[derive(Default)]
struct Builder(messages::Graph);

impl Builder {
    fn node(
        &mut self,
        operator: &str,
        inputs: &[impl AsRef<str>],
        attributes: impl Into<Vec<Attribute>>,
    ) -> String {
        self.named_node(format!("{operator}{}", self.0.node.len()), operator, inputs, attributes)
    }

    fn named_node(
        &mut self,
        name: String,
        operator: &str,
        inputs: &[impl AsRef<str>],
        attributes: impl Into<Vec<Attribute>>,
    ) -> String {
        self.0.node.push(Node {
            input: inputs.iter().map(|input| input.as_ref().to_owned()).collect(),
            output: vec![name.clone()],
            op_type: operator.into(),
            attribute: attributes.into(),
        });
        name
    }

    fn tensor(&mut self, name: &str, shape: &[usize], data_type: i32, raw_data: Vec<u8>) -> String {
        let dims = messages::signed(shape);
        self.0.initializer.push(Tensor { dims, data_type, name: name.into(), raw_data });
        name.into()
    }

    fn floats(&mut self, name: &str, shape: &[usize], values: &[f32]) -> String {
        let bytes: Vec<[u8; 4]> = values.iter().map(|value| value.to_le_bytes()).collect();
        self.tensor(name, shape, messages::FLOAT_TENSOR, bytes.into_flattened())
    }

    fn integers(&mut self, name: &str, values: impl Iterator<Item = usize>) -> String {
        let bytes: Vec<[u8; 8]> = values.map(|value| (value as i64).to_le_bytes()).collect();
        self.tensor(name, &[bytes.len()], messages::INT64_TENSOR, bytes.into_flattened())
    }

    fn mirror(&mut self, image: &str, size: usize) -> String {
        let columns = self.integers("columns_reversed", (0..size).rev());
        self.node("Gather", &[image, &columns], [Attribute::of_int("axis", 3)])
    }

    /// The member's logits for each view. The views share its weights.
    fn member(
        &mut self,
        member: &Member,
        prefix: &str,
        views: &[String],
    ) -> Result<Vec<String>, Error> {
        let graph = member.network.graph(member.size).map_err(model::Error::from)?;
        for (name, tensor) in member.weights.iter() {
            self.floats(&format!("{prefix}.{name}"), &tensor.shape, &tensor.values);
        }
        let scaling = graph.normalisation;
        let mean = self.floats(&format!("{prefix}.mean"), &[3, 1, 1], &scaling.mean);
        let deviation = self.floats(&format!("{prefix}.deviation"), &[3, 1, 1], &scaling.deviation);
        let run = |view: &String| {
            let mut values: Vec<String> = Vec::new();
            for node in &graph.nodes {
                values.push(match &node.operation {
                    Operation::Input => {
                        let centred = self.node("Sub", &[view, &mean], []);
                        self.node("Div", &[&centred, &deviation], [])
                    }
                    Operation::Convolution(unit) => {
                        self.convolution(unit, prefix, graph.epsilon, &values)
                    }
                    Operation::MaxPool(input, window) => {
                        self.node("MaxPool", &[&values[*input]], sliding(window))
                    }
                    Operation::AveragePool(input) => {
                        let mut attributes =
                            sliding(&Window { size: [3, 3], stride: 1, padding: [1, 1] });
                        attributes.push(Attribute::of_int("count_include_pad", 1));
                        self.node("AveragePool", &[&values[*input]], attributes)
                    }
                    Operation::Concatenate(parts) => {
                        let parts: Vec<&String> = parts.iter().map(|&part| &values[part]).collect();
                        self.node("Concat", &parts, [Attribute::of_int("axis", 1)])
                    }
                });
            }
            let pooled = self.node("GlobalAveragePool", &values[values.len() - 1..], []);
            let features = self.node("Flatten", &[pooled], []);
            let head = [features, format!("{prefix}.fc.weight"), format!("{prefix}.fc.bias")];
            self.node("Gemm", &head, [Attribute::of_int("transB", 1)])
        };
        Ok(views.iter().map(run).collect())
    }

    fn convolution(
        &mut self,
        unit: &Convolution,
        prefix: &str,
        epsilon: f32,
        values: &[String],
    ) -> String {
        let filter = format!("{prefix}.{}.weight", unit.filter);
        let mut inputs =
            vec![self.node("Conv", &[&values[unit.input], &filter], sliding(&unit.window))];
        let parts = ["weight", "bias", "running_mean", "running_var"];
        inputs.extend(parts.map(|part| format!("{prefix}.{}.{part}", unit.norm)));
        let mut value =
            self.node("BatchNormalization", &inputs, [Attribute::of_float("epsilon", epsilon)]);
        if let Some(shortcut) = unit.shortcut {
            value = self.node("Add", &[&value, &values[shortcut]], []);
        }
        match unit.activation {
            Activation::Identity => value,
            Activation::Relu => self.node("Relu", &[value], []),
        }
    }

    fn calibrate(&mut self, model: &Model, logits: &str) -> String {
        let each = match model.calibration() {
            Calibration::Platt(each) => each,
            Calibration::Temperature(temperature) => {
                let temperature = self.floats("temperature", &[], &[*temperature as f32]);
                let scaled = self.node("Div", &[logits, &temperature], []);
                return self.node("Softmax", &[scaled], []);
            }
        };
        let count = each.len();
        let (slopes, intercepts): (Vec<f32>, Vec<f32>) =
            each.iter().map(|platt| (platt.slope as f32, platt.intercept as f32)).unzip();
        let slopes = self.floats("slopes", &[count], &slopes);
        let intercepts = self.floats("intercepts", &[count], &intercepts);
        let scaled = self.node("Mul", &[logits, &slopes], []);
        let shifted = self.node("Add", &[scaled, intercepts], []);
        let own = self.node("Sigmoid", &[shifted], []);

        // probabilities[outer] = max over inner of covers[outer, inner] * own[inner]
        let nesting = Nesting::of(model.classes());
        let covers = (0..count * count).map(|at| f32::from(nesting.covers(at / count, at % count)));
        let covers = self.floats("covers", &[count, count], &covers.collect::<Vec<_>>());
        let axis = self.integers("outer_axis", std::iter::once(1));
        let rows = self.node("Unsqueeze", &[own, axis], []);
        let within = self.node("Mul", &[rows, covers], []);
        let over_inner = [Attribute::of_ints("axes", &[2]), Attribute::of_int("keepdims", 0)];
        self.node("ReduceMax", &[within], over_inner)
    }
}

fn sliding(window: &Window) -> Vec<Attribute> {
    vec![
        Attribute::of_ints("kernel_shape", &window.size),
        Attribute::of_ints("strides", &[window.stride; 2]),
        Attribute::of_ints("pads", &window.padding.repeat(2)),
    ]
}
