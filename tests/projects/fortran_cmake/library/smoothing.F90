module smoothing
  implicit none
contains
  attributes(global) subroutine smooth(a)
    real :: a(64)
    real, shared :: tile(0:7, 8)
    integer :: x, y
    x = threadIdx%x
    y = threadIdx%y
    tile(x - 1, y) = 0.1 + 0.1 * (x + 8 * y - 20)
    a(x + 8 * y - 8) = tile(3, 2)
  end subroutine
end module
