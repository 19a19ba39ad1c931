import ij.gui.*;
import ij.io.*;
import ij.process.*;
import java.awt.*;
import java.awt.geom.*;
import java.io.*;
import java.util.*;
import java.util.zip.*;

/** ImageJ's view of ROI sets. "draw SET" saves shapes of every kind; "list SET..." describes each ROI. */
public class Oracle {
    static Random random = new Random(0);

    public static void main(String[] args) throws Exception {
        if (args[0].equals("draw")) draw(args[1]);
        PrintStream out = new PrintStream(new BufferedOutputStream(System.out), false, "UTF-8");
        for (int i = 1; i < args.length; i++) list(args[i], out);
        out.flush();
    }

    /** Reads a set as the ROI Manager does, which itself needs a screen. */
    static void list(String path, PrintStream out) throws Exception {
        try (ZipInputStream zip = new ZipInputStream(new FileInputStream(path))) {
            for (ZipEntry entry; (entry = zip.getNextEntry()) != null; ) {
                Roi roi = new RoiDecoder(zip.readAllBytes(), entry.getName()).getRoi();
                Color colour = roi.getStrokeColor();
                out.print(path + "\t" + entry.getName() + "\t" + roi.getName() + "\t");
                out.print(colour == null ? "" : String.format("%06x", colour.getRGB() & 0xffffff));
                out.print("\t" + roi.getTPosition() + "\t" + roi.getZPosition() + "\t");
                for (Point p : area(roi).getContainedPoints()) out.print(p.y + " " + p.x + " ");
                out.println();
            }
        }
    }

    static Roi area(Roi roi) {
        if (roi.isLine()) return Roi.convertLineToArea(roi);
        if (roi.isArea()) return roi;
        ImageProcessor marks = new ByteProcessor(100, 100);
        marks.setColor(255);
        roi.drawPixels(marks);
        marks.setThreshold(255, 255, ImageProcessor.NO_LUT_UPDATE);
        return new ij.plugin.filter.ThresholdToSelection().convert(marks);
    }

    static float any(double low, double high) {
        return (float) (low + random.nextDouble() * (high - low));
    }

    static PolygonRoi polygon(int type, boolean whole, int n) {
        float[] x = new float[n], y = new float[n];
        int[] xi = new int[n], yi = new int[n];
        for (int i = 0; i < n; i++) {
            xi[i] = (int) (x[i] = any(-10, 90));
            yi[i] = (int) (y[i] = any(-10, 70));
        }
        if (type == Roi.POINT) return whole ? new PointRoi(xi, yi, n) : new PointRoi(x, y, n);
        return whole ? new PolygonRoi(xi, yi, n, type) : new PolygonRoi(x, y, n, type);
    }

    static Map<String, Roi> shapes() {
        Map<String, Roi> all = new TreeMap<>();
        double x = any(-8, 40), y = any(-8, 30), w = any(10, 50), h = any(10, 40);
        all.put("rectangle", new Roi((int) x, (int) y, (int) w, (int) h));
        all.put("fine rectangle", new Roi(x, y, w, h));
        all.put("rounded", new Roi((int) x, (int) y, (int) w, (int) h, (int) any(2, 30)));
        all.put("oval", new OvalRoi((int) x, (int) y, (int) w, (int) h));
        all.put("fine oval", new OvalRoi(x, y, w, h));
        all.put("ellipse", new EllipseRoi(x, y, x + w, y + h, 0.4));
        all.put("turned rectangle", new RotatedRectRoi(x, y, x + w, y + h, 9.3));
        all.put("polygon", polygon(Roi.POLYGON, true, 7));
        all.put("fine polygon", polygon(Roi.POLYGON, false, 7));
        all.put("freehand", polygon(Roi.FREEROI, false, 30));
        PolygonRoi spline = polygon(Roi.POLYGON, random.nextBoolean(), 6);
        spline.fitSpline();
        all.put("spline", spline);
        ShapeRoi oval = new ShapeRoi(new OvalRoi(x, y, w, h));
        all.put("composite", oval.xor(new ShapeRoi(polygon(Roi.POLYGON, false, 5))));
        all.put("curved", new ShapeRoi(new Ellipse2D.Double(x, y, w, h)));
        all.put("points", polygon(Roi.POINT, true, 9));
        all.put("fine points", polygon(Roi.POINT, false, 9));
        all.put("line", new Line(x, y, x + w, y + h));
        all.put("wide line", new Line(x, y, x + w, y + h));
        all.put("polyline", polygon(Roi.POLYLINE, true, 5));
        all.put("wide polyline", polygon(Roi.FREELINE, false, 4));
        for (String kind : all.keySet()) if (kind.startsWith("wide")) all.get(kind).setStrokeWidth(5);
        return all;
    }

    static void draw(String path) throws Exception {
        try (ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(path))) {
            for (int i = 0; i < Integer.getInteger("rounds", 5); i++)
                for (Map.Entry<String, Roi> shape : shapes().entrySet()) {
                    zip.putNextEntry(new ZipEntry(shape.getKey() + "-" + i + ".roi"));
                    zip.write(RoiEncoder.saveAsByteArray(shape.getValue()));
                }
        }
    }
}
