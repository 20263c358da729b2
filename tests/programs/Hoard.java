/** Makes garbage for as many rounds as its argument says, and keeps a growing part of it. */
public class Hoard {
    static final java.util.List<byte[]> kept = new java.util.ArrayList<>();
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        for (int round = 1; round <= Integer.parseInt(arguments[0]); round++) {
            for (int i = 0; i < 4000; i++) {
                sink = new byte[256];
            }
            for (int i = 0; i < 100; i++) {
                kept.add(new byte[64]);
            }
            if (round % 20 == 0) {
                System.gc();
            }
            Thread.sleep(1);
        }
    }
}
