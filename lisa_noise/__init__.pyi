from .errors import InputError as InputError
from .records import Diagnostics as Diagnostics
from .records import Line as Line
from .records import Null as Null
from .series import TimeSeries as TimeSeries
