"""One peer on one file, in its own process: run_peer.py NAME ORTHO MODEL_STEM MASK."""

import sys

TILE, OVERLAP, CLASSES = 512, 64, 5


def geodeep(ortho, model, mask):
    from geodeep import segment
    from geodeep.segmentation import save_mask_to_raster

    save_mask_to_raster(ortho, segment(ortho, f"{model}.onnx"), mask)


def torch_network():
    import torch

    from geopipe.inference.loading import load_model
    from geopipe_models.export import read_weights
    from geopipe_models.network import DenseNetwork

    model = load_model("clover")
    network = DenseNetwork(model.card.architecture, CLASSES, pretrained=False)
    network.take_weights(read_weights(model.weights))
    # The peers need an output as large as the input.
    full_size = torch.nn.Upsample(scale_factor=model.card.output_stride, mode="nearest")
    return torch.nn.Sequential(network, full_size).eval()


def geoai(ortho, model, mask):
    import torch
    from geoai.inference import predict_geotiff

    network = torch_network().to(memory_format=torch.channels_last)
    options = {
        "tile_size": TILE,
        "overlap": OVERLAP,
        "batch_size": 1,
        "input_bands": [1, 2, 3],
        "num_classes": CLASSES,
    }
    predict_geotiff(
        network,
        ortho,
        mask,
        **options,
        output_dtype="uint8",
        output_nodata=255,
        postprocess_fn=lambda scores: scores.argmax(0),
        device="cpu",
        verbose=False,
    )


def torchgeo(ortho, model, mask):
    """TorchGeo's loader, and our stitcher, since it has none."""
    import rasterio
    import torch
    from rasterio.windows import Window
    from torchgeo.datasets import RasterDataset, stack_samples
    from torchgeo.samplers import GridGeoSampler

    network = torch_network().to(memory_format=torch.channels_last)
    dataset = RasterDataset(paths=[ortho])
    queries = list(GridGeoSampler(dataset, size=TILE, stride=TILE - OVERLAP))
    loader = torch.utils.data.DataLoader(
        dataset, sampler=queries, num_workers=1, collate_fn=stack_samples
    )
    with rasterio.open(ortho) as source:
        profile = source.profile | {"count": 1}
    edge = OVERLAP // 2
    with rasterio.open(mask, "w", **profile) as target, torch.inference_mode():
        for query, batch in zip(queries, loader, strict=True):
            classes = network(batch["image"] / 255)[0].max(dim=0).indices.byte().numpy()
            corner = (
                (query.minx, query.maxy)
                if hasattr(query, "minx")
                else (query[0].start, query[1].stop)
            )
            column, row = (round(value) for value in ~target.transform @ corner)
            if min(column, row) >= 0 and max(column, row) + TILE <= target.width:
                target.write(
                    classes[edge:-edge, edge:-edge],
                    1,
                    window=Window(column + edge, row + edge, TILE - OVERLAP, TILE - OVERLAP),
                )


if __name__ == "__main__":
    {"geodeep": geodeep, "geoai": geoai, "torchgeo": torchgeo}[sys.argv[1]](*sys.argv[2:])
