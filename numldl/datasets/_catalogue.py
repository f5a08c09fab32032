"""The data sets that PyLDL collects, at a fixed commit."""

BASE_URL = "https://raw.githubusercontent.com/SpriteMisaka/PyLDL/082937638e075b35d349a2e69e36219d52512dc8/datasets/"

# The SHA-256 of each file, where it is known.
HASHES: dict[str, str | None] = {
    "FG-Net": "9b016b9304a2f75a1fa9b41b455dca8c07d779d2580dbb1d4f25f33ff8bf5c33",
    "Flickr": None,
    "Human_Gene": None,
    "M2B": "75d4fe5340eb120a9ce29eed9174711c8a5f093d9ae3b410bcbff9865e5868f6",
    "MOR-PH": None,
    "Movie": "5c8629905fdf18640410d43b30f1a84c17473df38e48f279f5a2af11019a1bac",
    "Music": "0de6c00768d30a3be522c59543ec4210efab6b1fa65f7973917d97075413c990",
    "Natural_Scene": None,
    "Painting": "22404e67262707f34005047dfc80aa9763472328f87fff9c2430d972d1c5b796",
    "RAF_ML": None,
    "SBU_3DFE": "59dec80525aaa859b8400a92e5b94e54b405ce6ed60bfad9ec95e58964e84707",
    "SCUT_FBP": "2851c11a0b98ad84483784230b597eca81108583b60ed3cc8674816ab48c03de",
    "SJAFFE": "bdd53fb033a275b39b8fd873809cd69f3cee13234f5aa472aea0f5ad73b8a04b",
    "Twitter": None,
    "Yeast_alpha": "8b7f7788371326776299407785a5520cd05b194f57cf3babdeb21fe3d4281167",
    "Yeast_cdc": "c59015213b54a93d1142c2dda0cf4907b5672d25d3343abc8b34f1cf8ce7ccc9",
    "Yeast_cold": "7b1f599ec4791052f9549c62cc6c8677af3e982a9f4bddb298c2bb2694811f21",
    "Yeast_diau": "adb77a20d5d84ea0e28bfa5c99ba094e9ba950b0d0e65bfb24551badfb8ce1ac",
    "Yeast_dtt": "26ecc88e892f5964140ff144d372d15c83112f10e781c8ed497458b9286e1f1a",
    "Yeast_elu": "d78808326a3e80ada817e1fb77308a4561a23176843a216f458e77e0e2a8937f",
    "Yeast_heat": "6d55eccc10c97969542c5acc58194e34fe046557f876fc1ae3cd3f7a46159c94",
    "Yeast_spo": "5a0bf3c55f268b24ff8b846a135befe2bc25ed085a46fc1c4b7f4c1f4c8ff16f",
    "Yeast_spo5": "24e55ad6a9e68fcf80880e526c617ef44bd496022b99e49e397356e6b5e520ad",
    "Yeast_spoem": "925259095ffe88269661e39fdeea39e558954356817b0480d777a98bbc917ca1",
    "atp1d": "b4cb0b8070c30bba58cd1ece2138ed631cd81ff9afa5be3f577019b3c8803fec",
    "emotion6": "2cc3b82d142b5eb27509105540390a8a7de2d6780b898d8e69c29a12a2e409a5",
    "enb": "51e1fad6cfa4eadd9cf020f2c455d0a009d5feeecb67eb30df7cb6e45d73eb74",
    "fbp5500": None,
    "jaffe": "4998dbeb14cc3722ef932c7455ee0306054ff18d4af1544a221d4b1f289eab4f",
    "jura": "da6a765f4a0edb1afa3db1d6c13031fa0905470e596becfc5d8a6e37fcaa857f",
    "scm1d": None,
    "wq": "6f7c1261e6507a5729470bd2c5d4539ff4c93e0db3626913dec436b75a4755fd",
}

CLASSES = {"SJAFFE": ["HA", "SA", "SU", "AN", "DI", "FE"]}
