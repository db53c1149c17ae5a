from . import reference as reference
from .chamfer import chamfer_loss as chamfer_loss
from .chamfer import dcd_loss as dcd_loss
from .chamfer import hypercd_loss as hypercd_loss
from .chamfer import normals_loss as normals_loss
from .geocd import geocd_loss as geocd_loss
from .modules import ChamferLoss as ChamferLoss
from .modules import GeoCDLoss as GeoCDLoss
