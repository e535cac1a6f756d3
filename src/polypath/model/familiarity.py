"""How far tissue lies from all that the model was trained on. It takes statistics alone, and no patient's features."""

import torch
from torch import Tensor, nn

from polypath.model.tissue import Tissue

MOST_PATCHES = 256  # of a slide, evenly spread: enough for a median


class Familiarity(nn.Module):
    """Mahalanobis distance from the training patches, and the distances beyond which tissue is unfamiliar.

    Medians are judged, not extremes, so that neither a lesion nor the size of a part makes it seem foreign.
    """

    centre: Tensor
    whitening: Tensor
    limits: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.zeros(width, width))
        self.register_buffer("limits", torch.ones(2))  # for a part, and for any one of its slides

    def distances(self, tissue: Tissue) -> Tensor:
        """Give the distance of each slide's median patch."""
        medians = []
        for slide in tissue.slides:
            sample = torch.from_numpy(slide.vectors[:: -(-len(slide.vectors) // MOST_PATCHES)]).to(self.centre.device)
            medians.append(((sample - self.centre) @ self.whitening).norm(dim=1).median())
        return torch.stack(medians)

    def excess(self, tissue: Tissue) -> tuple[float, list[float]]:
        """Give the part's distance and each slide's, as multiples of their limits."""
        slides = self.distances(tissue)
        return float(slides.quantile(0.5) / self.limits[0]), (slides / self.limits[1]).tolist()
