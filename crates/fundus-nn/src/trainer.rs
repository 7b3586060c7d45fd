//! Training, a step at a time.

use crate::backend::{Inputs, Instance, Sharing};
use crate::plan::{
    TrainingPlan, Variable, View, from_engine_order, plan_training, to_engine_order,
};
use crate::{
    Device, Error, Graph, Loss, Network, Optimiser, Picture, Tensor, Tensors, Weights, room,
};

/// In a trainer's state, what goes before a tensor's name for its moments and its average.
const MOMENTS: [&str; 2] = ["first_moment/", "second_moment/"];
const AVERAGE: &str = "average/";
/// In a trainer's state, the number of steps taken, as its high and low 16 bits.
const STEPS: &str = "steps";

const LARGEST_BATCH: usize = 4096;

/// What stays fixed while a [`Trainer`] lives.
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// The side of the network's input.
    pub size: usize,
    /// Pictures a step.
    pub batch: usize,
    /// The update rule.
    pub optimiser: Optimiser,
    /// Applied to every trained tensor.
    pub weight_decay: f32,
    /// What is minimised.
    pub loss: Loss,
    /// Stages, from the input, that are not updated and normalise by their running statistics.
    pub frozen_stages: usize,
    /// The decay of a moving average of the weights, which [`Trainer::weights`] then returns.
    pub averaging: Option<f32>,
}

/// What a step learns from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch<'a> {
    /// As many as [`Training::batch`].
    pub pictures: &'a [Picture<'a>],
    /// A row a picture, as the [`Loss`] describes.
    pub targets: &'a [f32],
    /// A row a picture, added to its logits inside the loss. What they explain, such as a class's
    /// prior, the network need not learn.
    pub shifts: &'a [f32],
}

/// What a step saw, before it changed the weights.
#[derive(Debug)]
pub struct Step<'a> {
    /// The batch's loss.
    pub loss: f32,
    /// A row a picture.
    pub logits: &'a [f32],
}

/// A network being trained, with its optimiser.
pub struct Trainer {
    instance: Box<dyn Instance>,
    instructions: usize,
    variables: Vec<Variable>,
    frozen: Weights,
    training: Training,
    steps: u32,
    loss: (View, Vec<f32>),
    logits: (View, Vec<f32>),
}

impl Trainer {
    /// Starts from plain weights with a fresh optimiser, or goes on from a [`state`](Self::state),
    /// bit for bit. The size, the batch and the frozen stages may then change; thawing a stage
    /// starts the optimiser afresh.
    pub fn new(
        device: &Device,
        network: &Network,
        state: &Weights,
        training: &Training,
    ) -> Result<Self, Error> {
        Self::on_graph(device, &network.graph(training.size)?, state, training)
    }

    pub(crate) fn on_graph(
        device: &Device,
        graph: &Graph,
        state: &Weights,
        training: &Training,
    ) -> Result<Self, Error> {
        if !(1..=LARGEST_BATCH).contains(&training.batch) {
            return Err(Error::mismatch(
                "the batch",
                format!("1 to {LARGEST_BATCH} pictures"),
                training.batch,
            ));
        }
        Error::check_count("the class weights", graph.outputs, training.loss.weights().len())?;
        let TrainingPlan { plan, variables, loss, logits } =
            plan_training(graph, training, device.0.capabilities());
        let instance =
            device.0.compile(&plan, &[state]).and_then(|it| it.instantiate(Sharing::Alone));
        let mut instance =
            instance.map_err(|error| room::explain(error, device, graph, training))?;
        let steps = load(&mut *instance, &variables, state)?;
        let mut frozen = Weights::default();
        for (name, shape) in graph
            .body_tensors()
            .filter(|(name, _)| variables.iter().all(|variable| variable.name != *name))
        {
            let values = state.values(&name, &shape)?.to_vec();
            frozen.insert(name, Tensor { shape, values });
        }
        let (instructions, training) = (plan.instructions.len(), training.clone());
        Ok(Self {
            instance,
            instructions,
            variables,
            frozen,
            training,
            steps,
            loss: (loss, Vec::new()),
            logits: (logits, Vec::new()),
        })
    }

    /// Trains on one batch. After [`Error::NotFinite`] the weights are lost.
    pub fn step(&mut self, batch: Batch, learning_rate: f32) -> Result<Step<'_>, Error> {
        let Training { optimiser, weight_decay, averaging, .. } = self.training;
        Error::check_count("the pictures of a batch", self.training.batch, batch.pictures.len())?;
        Error::check_count("the targets of a batch", self.logits.0.len(), batch.targets.len())?;
        Error::check_count("the shifts of a batch", self.logits.0.len(), batch.shifts.len())?;
        batch.pictures.iter().try_for_each(Picture::check)?;
        self.steps += 1;
        let coefficients = optimiser.coefficients(
            self.steps,
            learning_rate,
            weight_decay,
            averaging.unwrap_or(0.0),
        );
        self.instance.run(0..self.instructions, &Inputs { batch, coefficients })?;
        for (view, values) in [&mut self.loss, &mut self.logits] {
            self.instance.read(*view, values)?;
            if !values.iter().all(|value| value.is_finite()) {
                return Err(Error::NotFinite);
            }
        }
        Ok(Step { loss: self.loss.1[0], logits: &self.logits.1 })
    }

    /// The weights to predict with: their moving average, if one is kept.
    pub fn weights(&self) -> Weights {
        let mut weights = self.frozen.clone();
        for variable in &self.variables {
            weights.insert(
                &variable.name,
                self.read(variable, variable.average.unwrap_or(variable.values)),
            );
        }
        weights
    }

    /// All that [`new`](Self::new) needs to go on. Store it as [`Storage::F32`](crate::Storage::F32).
    pub fn state(&self) -> Weights {
        let mut state = self.frozen.clone();
        for variable in &self.variables {
            let moments = MOMENTS.into_iter().zip(variable.moments.into_iter().flatten());
            for (prefix, view) in moments
                .chain([("", variable.values)])
                .chain(variable.average.map(|view| (AVERAGE, view)))
            {
                state.insert(format!("{prefix}{}", variable.name), self.read(variable, view));
            }
        }
        state.insert(
            STEPS,
            Tensor {
                shape: vec![2],
                values: vec![(self.steps >> 16) as f32, (self.steps & 0xffff) as f32],
            },
        );
        state
    }

    fn read(&self, variable: &Variable, view: View) -> Tensor {
        let mut values = Vec::new();
        self.instance.read(view, &mut values).expect("the device still holds the weights");
        Tensor { shape: variable.shape.clone(), values: from_engine_order(&variable.shape, values) }
    }
}

/// Fills the variables from plain weights or from a trainer's state, and returns the steps taken.
pub(crate) fn load(
    instance: &mut dyn Instance,
    variables: &[Variable],
    state: &Weights,
) -> Result<u32, Error> {
    let has = |prefix: &str, variable: &Variable| {
        state.get(&format!("{prefix}{}", variable.name)).is_some()
    };
    let goes_on =
        variables.iter().all(|variable| variable.moments.is_none() || has(MOMENTS[0], variable));
    for variable in variables {
        let moments =
            MOMENTS.into_iter().zip(variable.moments.into_iter().flatten()).filter(|_| goes_on);
        let average =
            variable.average.map(|view| (if has(AVERAGE, variable) { AVERAGE } else { "" }, view));
        for (prefix, view) in moments.chain([("", variable.values)]).chain(average) {
            let values = state.values(&format!("{prefix}{}", variable.name), &variable.shape)?;
            instance.write(view, &to_engine_order(&variable.shape, &values))?;
        }
    }
    if !goes_on {
        return Ok(0);
    }
    let steps = state.values(STEPS, &[2])?;
    Ok((steps[0] as u32) << 16 | steps[1] as u32)
}
