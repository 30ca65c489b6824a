"""Run by QGIS's own Python: opens each layer, renders it to a PNG, and prints what it found."""

import json
import sys

from qgis.core import (
    QgsApplication,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

application = QgsApplication([], False)
application.initQgis()
found = []
for number, source in enumerate(sys.argv[2:]):
    is_raster = source.endswith(".tif")
    layer = QgsRasterLayer(source, "layer") if is_raster else QgsVectorLayer(source, "layer", "ogr")
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setExtent(layer.extent().buffered(layer.extent().width() / 30))
    settings.setOutputSize(QSize(500, 350))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(f"{sys.argv[1]}/{number}.png")
    renderer = layer.renderer()
    legend = (
        [item[0] for item in renderer.legendSymbologyItems()]
        if is_raster
        else [item.label() for item in renderer.legendSymbolItems()]
    )
    found.append(
        {
            "renderer": renderer.type(),
            "legend": legend,
            "labels": [each.labelText for each in job.takeLabelingResults().allLabels()],
            "aliases": {} if is_raster else layer.attributeAliases(),
        }
    )
print(json.dumps(found))
