from typing import Any

from numpy import bool as bool
from numpy import broadcast_shapes as broadcast_shapes
from numpy import complex64 as complex64
from numpy import complex128 as complex128
from numpy import e as e
from numpy import float32 as float32
from numpy import float64 as float64
from numpy import inf as inf
from numpy import int8 as int8
from numpy import int16 as int16
from numpy import int32 as int32
from numpy import int64 as int64
from numpy import isdtype as isdtype
from numpy import nan as nan
from numpy import newaxis as newaxis
from numpy import pi as pi
from numpy import uint8 as uint8
from numpy import uint16 as uint16
from numpy import uint32 as uint32
from numpy import uint64 as uint64

from . import ndimage as ndimage
from ._accelerate import *
from ._control import *
from ._core import Array as Array
from ._core import GpuError as GpuError
from ._core import __version__ as __version__
from ._creation import *
from ._dtypes import *
from ._dtypes import Inspection
from ._elementwise import *
from ._fallback import FallbackError as FallbackError
from ._interchange import *
from ._namespace import ndarray as ndarray
from ._products import *
from ._profile import *
from ._reductions import *
from ._searching import *
from ._shaping import *
from ._ufuncs import ufunc as _ufunc

__array_api_version__: str

def __array_namespace_info__() -> Inspection: ...
def __getattr__(name: str) -> Any: ...

abs: _ufunc
absolute: _ufunc
acos: _ufunc
acosh: _ufunc
add: _ufunc
arccos: _ufunc
arccosh: _ufunc
arcsin: _ufunc
arcsinh: _ufunc
arctan: _ufunc
arctan2: _ufunc
arctanh: _ufunc
asin: _ufunc
asinh: _ufunc
atan: _ufunc
atan2: _ufunc
atanh: _ufunc
bitwise_and: _ufunc
bitwise_invert: _ufunc
bitwise_left_shift: _ufunc
bitwise_not: _ufunc
bitwise_or: _ufunc
bitwise_right_shift: _ufunc
bitwise_xor: _ufunc
cbrt: _ufunc
ceil: _ufunc
conj: _ufunc
conjugate: _ufunc
copysign: _ufunc
cos: _ufunc
cosh: _ufunc
deg2rad: _ufunc
degrees: _ufunc
divide: _ufunc
equal: _ufunc
exp: _ufunc
exp2: _ufunc
expm1: _ufunc
fabs: _ufunc
float_power: _ufunc
floor: _ufunc
floor_divide: _ufunc
fmax: _ufunc
fmin: _ufunc
fmod: _ufunc
greater: _ufunc
greater_equal: _ufunc
hypot: _ufunc
invert: _ufunc
isfinite: _ufunc
isinf: _ufunc
isnan: _ufunc
left_shift: _ufunc
less: _ufunc
less_equal: _ufunc
log: _ufunc
log10: _ufunc
log1p: _ufunc
log2: _ufunc
logaddexp: _ufunc
logical_and: _ufunc
logical_not: _ufunc
logical_or: _ufunc
logical_xor: _ufunc
maximum: _ufunc
minimum: _ufunc
mod: _ufunc
multiply: _ufunc
negative: _ufunc
nextafter: _ufunc
not_equal: _ufunc
positive: _ufunc
pow: _ufunc
power: _ufunc
rad2deg: _ufunc
radians: _ufunc
reciprocal: _ufunc
remainder: _ufunc
right_shift: _ufunc
rint: _ufunc
sign: _ufunc
signbit: _ufunc
sin: _ufunc
sinh: _ufunc
sqrt: _ufunc
square: _ufunc
subtract: _ufunc
tan: _ufunc
tanh: _ufunc
true_divide: _ufunc
trunc: _ufunc
