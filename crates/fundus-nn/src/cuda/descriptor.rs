//! cuDNN's graph interface, in which everything is a descriptor with attributes.

use std::ffi::{CStr, c_void};

use cudarc::cudnn::sys;
use sys::cudnnBackendAttributeName_t as Name;
use sys::cudnnBackendAttributeType_t as Type;

use crate::Error;

/// A value that an attribute can hold, laid out as cuDNN expects.
pub(super) trait Attribute {
    const TYPE: Type;
}

macro_rules! attributes {
    ($($rust:ty => $name:ident),*) => { $(impl Attribute for $rust { const TYPE: Type = Type::$name; })* };
}

attributes!(
    i64 => CUDNN_TYPE_INT64,
    f32 => CUDNN_TYPE_FLOAT,
    Address => CUDNN_TYPE_VOID_PTR,
    Descriptor => CUDNN_TYPE_BACKEND_DESCRIPTOR,
    sys::cudnnHandle_t => CUDNN_TYPE_HANDLE,
    sys::cudnnDataType_t => CUDNN_TYPE_DATA_TYPE,
    sys::cudnnConvolutionMode_t => CUDNN_TYPE_CONVOLUTION_MODE,
    sys::cudnnBackendHeurMode_t => CUDNN_TYPE_HEUR_MODE,
    Note => CUDNN_TYPE_NUMERICAL_NOTE
);

/// A place in the card's memory.
pub(super) type Address = u64;

/// A `cudnnBackendNumericalNote_t`. A newer cuDNN may have more than that enum does.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct Note(pub u32);

#[repr(transparent)]
pub(super) struct Descriptor(pub *mut c_void);

// SAFETY: a descriptor is plain data, and cuDNN is only called under the card's lock.
unsafe impl Send for Descriptor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    pub fn new(kind: sys::cudnnBackendDescriptorType_t) -> Result<Self, Error> {
        let mut descriptor = std::ptr::null_mut();
        // SAFETY: it writes one pointer.
        check(unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut descriptor) })?;
        Ok(Self(descriptor))
    }

    pub fn with<T: Attribute>(self, name: Name, value: &T) -> Result<Self, Error> {
        self.with_all(name, std::slice::from_ref(value))
    }

    pub fn with_all<T: Attribute>(self, name: Name, values: &[T]) -> Result<Self, Error> {
        let (count, values) = (values.len() as i64, values.as_ptr().cast());
        // SAFETY: `values` has that many of the type that is named.
        check(unsafe { sys::cudnnBackendSetAttribute(self.0, name, T::TYPE, count, values) })?;
        Ok(self)
    }

    pub fn finish(self) -> Result<Self, Error> {
        // SAFETY: the descriptor is alive.
        check(unsafe { sys::cudnnBackendFinalize(self.0) })?;
        Ok(self)
    }

    /// How many values an attribute has.
    pub fn count<T: Attribute>(&self, name: Name) -> Result<usize, Error> {
        let (nowhere, mut count) = (std::ptr::null_mut(), 0);
        // SAFETY: asked for no values, it writes only the count.
        check(unsafe {
            sys::cudnnBackendGetAttribute(self.0, name, T::TYPE, 0, &mut count, nowhere)
        })?;
        Ok(count as usize)
    }

    /// As many values as there are, and as `values` has room for. Descriptors are filled in.
    pub fn get<T: Attribute>(&self, name: Name, mut values: Vec<T>) -> Result<Vec<T>, Error> {
        let (room, start, mut count) = (values.len() as i64, values.as_mut_ptr().cast(), 0);
        // SAFETY: `values` has room for that many of the type that is named.
        check(unsafe {
            sys::cudnnBackendGetAttribute(self.0, name, T::TYPE, room, &mut count, start)
        })?;
        values.truncate(count as usize);
        Ok(values)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { sys::cudnnBackendDestroyDescriptor(self.0) };
    }
}

pub(super) fn check(status: sys::cudnnStatus_t) -> Result<(), Error> {
    if status == sys::cudnnStatus_t::CUDNN_STATUS_SUCCESS {
        return Ok(());
    }
    let mut detail = [0; 512];
    // SAFETY: cuDNN's name is static, and it ends the detail with a zero inside the given length.
    let [name, detail] = unsafe {
        sys::cudnnGetLastErrorString(detail.as_mut_ptr(), detail.len() - 1);
        [sys::cudnnGetErrorString(status), detail.as_ptr()]
            .map(|text| CStr::from_ptr(text).to_string_lossy())
    };
    Err(Error::Device(format!("cuDNN failed: {name} {detail}")))
}
