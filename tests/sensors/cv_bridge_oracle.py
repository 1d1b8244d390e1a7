"""Run by the system's Python, whose NumPy suits cv_bridge. Converts each array of one .npz."""

import sys

import numpy as np
from cv_bridge import CvBridge

bridge, results = CvBridge(), {}
for encoding, pixels in np.load(sys.argv[1]).items():
    results[encoding] = bridge.imgmsg_to_cv2(bridge.cv2_to_imgmsg(pixels, encoding), "rgb8")
np.savez(sys.argv[2], **results)
