//! Named tensors, and their safetensors form.

use std::borrow::Cow;
use std::collections::BTreeMap;

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::Error;

/// An int8 tensor `x` has its scales, one an output channel, in `x_scale`.
const SCALE_SUFFIX: &str = "_scale";

/// Numbers in PyTorch's order: the last dimension runs fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The dimensions.
    pub shape: Vec<usize>,
    /// As many as the dimensions' product.
    pub values: Vec<f32>,
}

/// How a file holds the filters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Storage {
    /// Exactly; timm loads such a file.
    #[default]
    F32,
    /// In a quarter of the space: each output channel as multiples of its largest value / 127.
    Int8,
}

/// Tensors under timm's names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights(BTreeMap<String, Tensor>);

impl Weights {
    /// The tensor of that name.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.0.get(name)
    }

    /// The tensor of that name, to change.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Tensor> {
        self.0.get_mut(name)
    }

    /// Adds or replaces a tensor.
    pub fn insert(&mut self, name: impl Into<String>, tensor: Tensor) {
        self.0.insert(name.into(), tensor);
    }

    /// Every tensor, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// Reads the whole of a [`WeightsFile`].
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self, Error> {
        let file = WeightsFile::open(bytes)?;
        let is_tensor = |(name, view): &(&str, TensorView)| {
            !name.ends_with(SCALE_SUFFIX) && view.dtype() != Dtype::I64
        };
        let read = |(name, _): (&str, _)| Ok((name.to_owned(), file.tensor(name)?.into_owned()));
        file.0.iter().filter(is_tensor).map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Writes a file; equal weights give equal bytes.
    ///
    /// # Panics
    /// If a tensor's values do not fill its shape.
    pub fn to_safetensors(&self, storage: Storage) -> Vec<u8> {
        let mut entries = Vec::new();
        for (name, Tensor { shape, values }) in &self.0 {
            if storage == Storage::Int8 && shape.len() == 4 {
                let (levels, scales) = quantise(values, shape[0]);
                entries.push((name.clone(), Dtype::I8, &shape[..], Cow::from(levels)));
                let scales = bytemuck::cast_slice(&scales).to_vec();
                entries.push((
                    format!("{name}{SCALE_SUFFIX}"),
                    Dtype::F32,
                    &shape[..1],
                    scales.into(),
                ));
            } else {
                entries.push((
                    name.clone(),
                    Dtype::F32,
                    shape,
                    bytemuck::cast_slice(values).into(),
                ));
            }
        }
        let views = entries.iter().map(|(name, dtype, shape, bytes)| {
            (
                name,
                TensorView::new(*dtype, shape.to_vec(), bytes).expect("the values fill the shape"),
            )
        });
        safetensors::serialize(views, None).expect("the views are consistent")
    }
}

/// Where a network's tensors come from.
pub trait Tensors: Sync {
    /// The tensor of that name, which must be there.
    fn tensor(&self, name: &str) -> Result<Cow<'_, Tensor>, Error>;

    /// The values of a tensor that must be there, in this shape.
    fn values(&self, name: &str, shape: &[usize]) -> Result<Cow<'_, [f32]>, Error> {
        let tensor = self.tensor(name)?;
        if tensor.shape != shape {
            return Err(Error::mismatch(
                format!("the shape of `{name}`"),
                format!("{shape:?}"),
                format!("{:?}", tensor.shape),
            ));
        }
        let length = format!("the length of `{name}`");
        Error::check_count(&length, shape.iter().product(), tensor.values.len())?;
        Ok(match tensor {
            Cow::Borrowed(tensor) => Cow::Borrowed(&tensor.values),
            Cow::Owned(tensor) => Cow::Owned(tensor.values),
        })
    }
}

impl Tensors for Weights {
    fn tensor(&self, name: &str) -> Result<Cow<'_, Tensor>, Error> {
        self.get(name).map(Cow::Borrowed).ok_or_else(|| Error::MissingTensor(name.into()))
    }
}

/// A safetensors file of f32, f16, bf16 or [`Storage::Int8`] tensors, each decoded when it is asked
/// for. Counters, such as batch norm's `num_batches_tracked`, are passed over.
pub struct WeightsFile<'a>(SafeTensors<'a>);

impl<'a> WeightsFile<'a> {
    /// Reads the file's index.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let file = SafeTensors::deserialize(bytes);
        file.map(Self).map_err(|cause| Error::Safetensors(cause.to_string()))
    }

    fn view(&self, name: &str) -> Result<TensorView<'a>, Error> {
        self.0.tensor(name).map_err(|_| Error::MissingTensor(name.into()))
    }
}

impl Tensors for WeightsFile<'_> {
    fn tensor(&self, name: &str) -> Result<Cow<'_, Tensor>, Error> {
        let view = self.view(name)?;
        let values = if view.dtype() == Dtype::I8 {
            let scales = floats(name, &self.view(&format!("{name}{SCALE_SUFFIX}"))?)?;
            let channels = view.shape().first().copied().unwrap_or(1);
            Error::check_count(&format!("the scales of `{name}`"), channels, scales.len())?;
            dequantise(view.data(), &scales)
        } else {
            floats(name, &view)?
        };
        if !values.iter().fold(true, |all, value| all & value.is_finite()) {
            return Err(Error::Safetensors(format!("`{name}` holds a value that is not finite")));
        }
        Ok(Cow::Owned(Tensor { shape: view.shape().to_vec(), values }))
    }
}

fn floats(name: &str, view: &TensorView) -> Result<Vec<f32>, Error> {
    let halves = view.data().as_chunks().0.iter();
    match view.dtype() {
        Dtype::F32 => {
            Ok(view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
        }
        Dtype::F16 => Ok(halves.map(|&bytes| f16::from_le_bytes(bytes).to_f32()).collect()),
        Dtype::BF16 => Ok(halves.map(|&bytes| bf16::from_le_bytes(bytes).to_f32()).collect()),
        other => Err(Error::mismatch(format!("the type of `{name}`"), "F32, F16 or BF16", other)),
    }
}

/// What one int8 level stands for in an output channel's values.
pub(crate) fn level(channel: &[f32]) -> f32 {
    // Without its sign, a float orders as its bits do, and that comparison is vectorised.
    let largest = channel.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
    (f32::from_bits(largest) / 127.0).max(f32::MIN_POSITIVE)
}

fn quantise(values: &[f32], channels: usize) -> (Vec<u8>, Vec<f32>) {
    let (mut levels, mut scales) = (Vec::with_capacity(values.len()), Vec::new());
    for channel in values.chunks(values.len() / channels) {
        let scale = level(channel);
        levels.extend(channel.iter().map(|value| ((value / scale).round() as i8).cast_unsigned()));
        scales.push(scale);
    }
    (levels, scales)
}

fn dequantise(levels: &[u8], scales: &[f32]) -> Vec<f32> {
    let mut values = Vec::with_capacity(levels.len());
    for (channel, scale) in levels.chunks((levels.len() / scales.len().max(1)).max(1)).zip(scales) {
        values.extend(channel.iter().map(|level| f32::from(level.cast_signed()) * scale));
    }
    values
}
