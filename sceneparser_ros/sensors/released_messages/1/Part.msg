string name
float32 score    # 0 to 1, given the object
float32[4] bbox  # x1, y1, x2, y2 in pixels
Box3D box
Affordance[] affordances
