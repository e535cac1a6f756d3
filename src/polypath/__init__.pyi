from .cohort.archive import build_cohort as build_cohort
from .cohort.cohort import read_cohort as read_cohort
from .cohort.splits import split as split
from .cohort.splits import split_counts as split_counts
from .demo.run import run_demo as run_demo
from .errors import PolyPathError as PolyPathError
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.experiment import experiment as experiment
from .evaluation.predict import predict as predict
from .features.batch import embed as embed
from .features.reading import read_features as read_features
from .model.draft import Draft as Draft
from .model.model import Model as Model
from .model.model import load as load
from .slides.inspection import inspect as inspect
from .training.train import train as train
from .web.analysis.report import analyze_study as analyze_study
from .web.evidence.geojson import write_geojson as write_geojson
from .web.evidence.page import write_page as write_page
from .web.study.creation import create_study as create_study
from .web.study.serving import serve_study as serve_study
from .web.study.serving import study_links as study_links
from .web.study.store import read_ratings as read_ratings
from .web.viewer import view as view

__version__: str
