//! Reads fundus photographs and prepares them for a network.
//!
//! A file becomes one [`Photograph`] a frame. A [`Survey`] finds the photograph's field, and from
//! that gives the [`Prepared`] square, a verdict on its quality and its [`Fingerprint`].
//!
//! ```
//! use fundus_image::{Crop, Preparation, Survey};
//! # let bytes = fundus_image::drawn::Drawing::new(1).jpeg();
//!
//! let preparation = Preparation { size: 224, crop: Crop::Field };
//! for photograph in fundus_image::decode(&bytes, preparation.size)? {
//!     let survey = Survey::new(&photograph)?;
//!     survey.quality()?;
//!     assert_eq!(survey.prepare(&preparation).pixels().len(), 224 * 224 * 3);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod decode;
#[doc(hidden)]
pub mod drawn;
mod field;
mod fingerprint;
mod photograph;
mod prepared;
mod quality;
mod random;
mod recompress;
mod resample;
mod survey;
mod ungradable;
mod walk;

pub use decode::{
    MAX_BYTES, MAX_FRAMES, MAX_PIXELS, ReadError, SIGNATURE_BYTES, decode, read, read_bytes,
};
pub use fingerprint::{Fingerprint, FingerprintIndex, InvalidFingerprint};
pub use image::RgbImage;
pub use photograph::{Eye, Photograph, UnknownEye};
pub use prepared::{Crop, PREPARATION_VERSION, Preparation, Prepared, Region};
pub use survey::{Survey, prepare};
pub use ungradable::Ungradable;
pub use walk::{WalkError, is_listed, walk};
