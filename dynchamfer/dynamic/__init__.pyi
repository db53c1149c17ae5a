from .tracker import DynamicChamfer as DynamicChamfer
from .tracker import Estimate as Estimate
