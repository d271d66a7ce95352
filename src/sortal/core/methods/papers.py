"""The publications that the methods come from."""

from typing import NamedTuple


class Paper(NamedTuple):
    key: str
    authors: str
    title: str
    venue: str
    year: int
    doi: str

    def __str__(self) -> str:
        first = self.authors.split(",")[0]
        who = f"{first} et al." if " and " in self.authors else first
        return f"{who} {self.year}, doi:{self.doi}"

    def bibtex(self) -> str:
        fields = {"author": self.authors, "title": f"{{{self.title}}}", "journal": self.venue}
        fields |= {"year": str(self.year), "doi": self.doi}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@article{{{self.key},\n{lines}}}\n"


MANIPULATION = Paper(
    "kamagate2025constrained",
    "Kamagate, Beman Hamidja and Tokpa, Fatoumata Wongbé Rosalie and Monsan, Vincent and "
    "Oumtanaga, Souleymane",
    "A constrained convolutional neural network with attention mechanism for image manipulation "
    "detection",
    "International Journal of Electrical and Computer Engineering",
    2025,
    "10.11591/ijece.v15i2.pp2304-2313",
)
AGGREGATION = Paper(
    "deshmukh2025hybrid",
    "Deshmukh, Meghana and Gaikwad, Amit and Kuche, Snehal",
    "A hybrid approach using VGG16-EffcientNetV2B3-FCNets for accurate indoor vs outdoor and "
    "animated vs natural image classification",
    "International Journal of Informatics and Communication Technology",
    2025,
    "10.11591/ijict.v14i3.pp903-913",
)
DROPOUT = Paper(
    "jabir2021dropout",
    "Jabir, Brahim and Falih, Noureddine",
    "Dropout, a basic and effective regularization method for a deep learning model: a case study",
    "Indonesian Journal of Electrical Engineering and Computer Science",
    2021,
    "10.11591/ijeecs.v24.i2.pp1009-1016",
)
POOLING = Paper(
    "alhussainy2021half",
    "Alhussainy, Aqeel M. Hamad and Jasim, Ammar D.",
    "Half Gaussian-based wavelet transform for pooling layer for convolution neural network",
    "TELKOMNIKA",
    2021,
    "10.12928/telkomnika.v19i1.16398",
)
EARPRINT = Paper(
    "hamdany2021earprint",
    "Hamdany, Arwa H. Salih and Ebrahem, Aseel Thamar and Alkababji, Ahmed M.",
    "Earprint recognition using deep learning technique",
    "TELKOMNIKA",
    2021,
    "10.12928/telkomnika.v19i2.16572",
)
DINOV2 = Paper(
    "oquab2023dinov2",
    "Oquab, Maxime and others",
    "DINOv2: Learning Robust Visual Features without Supervision",
    "arXiv",
    2023,
    "10.48550/arXiv.2304.07193",
)
MINIROCKET = Paper(
    "dempster2021minirocket",
    "Dempster, Angus and Schmidt, Daniel F. and Webb, Geoffrey I.",
    "MiniRocket: A Very Fast (Almost) Deterministic Transform for Time Series Classification",
    "arXiv",
    2020,
    "10.48550/arXiv.2012.08791",
)
BOOSTING = Paper(
    "friedman2001greedy",
    "Friedman, Jerome H.",
    "Greedy function approximation: a gradient boosting machine",
    "The Annals of Statistics",
    2001,
    "10.1214/aos/1013203451",
)
