uint32 id        # from 1, and the same from frame to frame; 0 in an image given to ~/parse
string name
float32 score    # 0 to 1
float32[4] bbox  # x1, y1, x2, y2 in pixels
Box3D box
Part[] parts
